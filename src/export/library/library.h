#pragma once

#include "backend/cpu/compiler.h"
#include "export/header/interface.h"
#include "export/library/constants.h"

namespace hone {

struct Place {
  hone_region region = hone_port;
  i64 offset = 0;        ///< In bytes, or for a port its number.
  i64 displacement = 0;  ///< The argument starts this many bytes into the tensor that is there.
  i64 row_bytes = 0;     ///< In a decoder's cache, it starts this much further for each earlier token.
};

/// One call of a kernel.
struct KernelCall {
  int task = 0;  ///< Which kernel.
  std::vector<Place> arguments;
  int prepacker = 0;  ///< The first call of this kernel with these weights. Later ones share what it has packed.
};

struct WeightsFile {
  std::string name;  ///< Empty if there are no weights.
  i64 bytes = 0;
  u64 checksum = 0;
};

/// A library's code for one target. A kernel's is that of a model with one call.
struct Variant {
  Target target;
  std::vector<LoopTree> trees;  ///< For each task.
  std::vector<KernelCall> calls;
  i64 arena_bytes = 0;  ///< The start of the workspace, where tensors wait between calls.
};

/// What an exported library does.
struct Library {
  Interface interface;
  /// It runs the first that the processor can. There are several only for CPUs of one architecture.
  std::vector<Variant> variants;
  WeightsFile weights = {};
  bool has_array_entry = false;
};

/// Takes a model's ports as an array, and a stream. Only the libraries that Hone runs itself have it.
constexpr const char* array_entry = "hone.call_with_array";

Variant variant_of_kernel(const Target& target, LoopTree tree);

/// The header, the CMake package, libNAME.a and libNAME.so, by their names.
std::map<std::string, std::string> library_files(Compiler& compiler, const Library& library);

}  // namespace hone
