#pragma once

#include <map>
#include <memory>

#include "backend/cuda/driver_api.h"
#include "backend/cuda/shared_library.h"
#include "target/machine.h"

namespace hone::cuda {

/// After one of these, the process's context may refuse every further call.
struct DriverError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

constexpr const char* driver_library = "libcuda.so.1";

/// The major version of CUDA that a driver is for, or 0 if there is none. It runs code from no later compiler.
int driver_release(const std::string& library = driver_library);

class Driver {
 public:
  /// Throws std::runtime_error if there is no driver or no device.
  explicit Driver(const std::string& library = driver_library);

  /// Throws DriverError.
  template <class... Parameters>
  void call(api::Function<Parameters...> function, std::type_identity_t<Parameters>... args) const {
    if (const int status = attempt(function, args...); status != 0) fail(function.name, status);
  }
  template <class... Parameters>
  int attempt(api::Function<Parameters...> function, std::type_identity_t<Parameters>... args) const {
    return reinterpret_cast<int (*)(Parameters...)>(find(function.name))(args...);
  }
  /// Frees the handle with its last copy, which must go before the driver does.
  std::shared_ptr<void> own(api::Handle handle, api::Function<api::Handle> destroy) const {
    find(destroy.name);
    return {handle, [this, destroy](api::Handle done) { attempt(destroy, done); }};
  }

  int release() const { return release_; }
  /// By their ordinals.
  std::vector<Machine> devices() const;

 private:
  void* find(const char* name) const;
  [[noreturn]] void fail(const char* function, int status) const;

  SharedLibrary library_;
  int release_;
  mutable std::map<const char*, void*> functions_;
};

}  // namespace hone::cuda
