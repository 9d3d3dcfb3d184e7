#include "backend/cuda/program.h"

#include "backend/cuda/source.h"

namespace hone::cuda {

std::vector<Call> calls_of(const LoopTree& tree) {
  std::vector<Call> calls;
  for (const Launch& launch : tree.gpu().launches) {
    Call& call = calls.emplace_back(Call{kernel_name(tree, launch), static_cast<unsigned>(launch.blocks),
                                         static_cast<unsigned>(launch.threads),
                                         static_cast<unsigned>(launch.shared_bytes), launch.ahead_of_time});
    call.size_count = launch.ahead_of_time ? 0 : count_of(tree.sizes);
    for (const int id : launch.buffers) {
      const Buffer& buffer = tree.buffers[id];
      call.pointers.push_back(
          {buffer.storage, buffer.storage == Storage::argument ? buffer.argument : buffer.offset});
    }
  }
  return calls;
}

}  // namespace hone::cuda
