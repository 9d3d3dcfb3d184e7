#pragma once

#include <filesystem>

#include "backend/cpu/compiler.h"
#include "export/library/constants.h"

namespace hone {

struct Place {
  hone_region region = hone_port;
  i64 offset = 0;  ///< In bytes, or for a port its number.
};

/// One call of a kernel.
struct KernelCall {
  int task = 0;  ///< Which kernel.
  std::vector<Place> arguments;
  int prepacker = 0;  ///< The first call of this kernel with these weights. Later ones share what it has packed.
};

struct WeightsFile {
  std::filesystem::path path;  ///< Empty if the model has no weights.
  i64 bytes = 0;
  u64 checksum = 0;
};

/// What an exported library does. A kernel's is that of a model with one call and no weights file.
struct Library {
  Kernel ports;                 ///< Its name and its arguments.
  std::vector<LoopTree> trees;  ///< For each task.
  std::vector<KernelCall> calls;
  i64 arena_bytes = 0;                    ///< The start of the workspace, where tensors wait between calls.
  std::optional<WeightsFile> model = {};  ///< Set for a model.
  bool has_array_entry = false;
};

/// Takes a model's ports as an array, and a stream. Only the libraries that Hone runs itself have it.
constexpr const char* array_entry = "hone.call_with_array";

Library library_of_kernel(const Kernel& kernel, LoopTree tree);

/// The header, libNAME.a and libNAME.so, by their names. Throws InputError if its code calls a function of that
/// name.
std::map<std::string, std::string> library_files(Compiler& compiler, const Library& library, const Target& target);

}  // namespace hone
