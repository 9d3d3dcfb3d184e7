#pragma once

#include "backend/cuda/shared_library.h"
#include "support/arithmetic.h"

namespace hone::cuda {

struct Compiled {
  std::string image;
  std::string ptx;
  i64 spill_bytes = 0;
};

/// NVIDIA's compiler, which needs no device.
class Nvrtc {
 public:
  /// Throws std::runtime_error if it is not installed.
  Nvrtc()
      : library_("NVRTC, which the CUDA Toolkit has",
                 {"libnvrtc.so.13", "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so"}) {}
  explicit Nvrtc(const std::string& path) : library_("NVRTC", {path.c_str()}) {}

  /// `unaligned` gives code for pointers that are aligned only for their elements. Throws std::runtime_error.
  Compiled compile(const std::string& source, const std::string& architecture, bool unaligned = false) const;

 private:
  template <class... Args>
  int call(const char* function, Args... args) const {
    return reinterpret_cast<int (*)(Args...)>(library_.find(function))(args...);
  }
  /// Each output has a function for its size, and one for its bytes.
  std::string output_of(void* program, const std::string& getter) const;

  SharedLibrary library_;
};

}  // namespace hone::cuda
