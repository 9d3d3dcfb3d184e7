#pragma once

#include "schedule/loop_tree.h"
#include "support/wire.h"

namespace hone::cuda {

struct Pointer {
  Storage storage = Storage::argument;
  i64 place = 0;  ///< Among the arguments, or else in bytes within the prepacked weights or the workspace.
};

struct Call {
  std::string kernel;
  unsigned blocks = 0;
  unsigned threads = 0;
  unsigned shared_bytes = 0;
  bool ahead_of_time = false;
  std::vector<Pointer> pointers;
  int size_count = 0;  ///< The run-time sizes follow the pointers, each in 64 bits.
};

/// What a GPU's artifact holds in place of an object file.
struct Program {
  std::string image;
  std::vector<Call> calls;
  int release = 0;  ///< The major version of the NVRTC that made the image.
};

std::vector<Call> calls_of(const LoopTree& tree);

}  // namespace hone::cuda

HONE_WIRE(hone::cuda::Pointer, x.storage, x.place);
HONE_WIRE(hone::cuda::Call, x.kernel, x.blocks, x.threads, x.shared_bytes, x.ahead_of_time, x.pointers,
          x.size_count);
HONE_WIRE(hone::cuda::Program, x.image, x.calls, x.release);
