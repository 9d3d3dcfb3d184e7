#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace hone::cuda {

/// One of NVIDIA's libraries, found when it is needed, so that Hone builds and runs without them. It stays loaded.
class SharedLibrary {
 public:
  /// Takes the first name that loads. Throws std::runtime_error.
  SharedLibrary(const std::string& what, const std::vector<std::string>& names) {
    std::string first_fault;
    for (const std::string& name : names) {
      handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_) return;
      if (first_fault.empty()) first_fault = dlerror();
    }
    throw std::runtime_error("there is no " + what + " (" + first_fault + ")");
  }

  void* find(const char* name) const {
    void* found = dlsym(handle_, name);
    if (!found) throw std::runtime_error(std::string("Hone needs CUDA 12 or later: ") + dlerror());
    return found;
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace hone::cuda
