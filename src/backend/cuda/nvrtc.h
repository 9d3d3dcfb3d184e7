#pragma once

#include "backend/cuda/shared_library.h"
#include "support/arithmetic.h"

namespace hone::cuda {

struct Compiled {
  std::string image;
  std::string ptx;
  i64 spill_bytes = 0;
};

/// Where NVRTC may be, the preferred place first: on the library path, in the toolkit's folder, or among the Python
/// packages of Hone's own environment or of one on the PATH. None is of a release after `newest_release`.
std::vector<std::string> nvrtc_paths(int newest_release);

/// NVIDIA's compiler, which needs no device.
class Nvrtc {
 public:
  /// The newest one whose code this machine's driver can run. Throws std::runtime_error if there is none.
  Nvrtc();
  explicit Nvrtc(const std::string& path) : Nvrtc(SharedLibrary("NVRTC", {path})) {}

  /// Its major version.
  int release() const { return version_.first; }
  /// `unaligned` gives code for pointers that are aligned only for their elements. Throws std::runtime_error.
  Compiled compile(const std::string& source, const std::string& architecture, bool unaligned = false) const;

 private:
  explicit Nvrtc(SharedLibrary library);

  template <class... Args>
  int call(const char* function, Args... args) const {
    return reinterpret_cast<int (*)(Args...)>(library_.find(function))(args...);
  }
  /// Each output has a function for its size, and one for its bytes.
  std::string output_of(void* program, const std::string& getter) const;

  SharedLibrary library_;
  std::pair<int, int> version_;
};

}  // namespace hone::cuda
