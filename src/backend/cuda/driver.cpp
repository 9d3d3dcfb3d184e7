#include "backend/cuda/driver.h"

#include <fmt/format.h>

#include <array>

#include "target/gpu.h"

namespace hone::cuda {

Driver::Driver(const std::string& library) : library_("CUDA driver", {library}), release_(driver_release(library)) {
  call(api::init, 0);
}

int driver_release(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto ask = reinterpret_cast<int (*)(int*)>(handle ? dlsym(handle, api::driver_get_version.name) : nullptr);
  int version = 0;
  // CUDA 12.4 is 12040.
  return ask && ask(&version) == 0 ? version / 1000 : 0;
}

void* Driver::find(const char* name) const {
  void*& function = functions_[name];
  if (!function) function = library_.find(name);
  return function;
}

void Driver::fail(const char* function, int status) const {
  const char* reason = nullptr;
  attempt(api::get_error_string, status, &reason);
  throw DriverError(fmt::format("{} (error {} from {})", reason ? reason : "unknown", status, function));
}

std::vector<Machine> Driver::devices() const {
  int count = 0;
  call(api::device_get_count, &count);
  std::vector<Machine> machines;
  for (int ordinal = 0; ordinal < std::min(count, most_gpus); ++ordinal) {
    int device = 0;
    std::array<char, 128> name{};
    size_t memory = 0;
    call(api::device_get, &device, ordinal);
    call(api::device_get_name, name.data(), count_of(name) - 1, device);
    call(api::device_total_mem, &memory, device);
    const auto attribute = [&](int which) {
      int value = 0;
      call(api::device_get_attribute, &value, which, device);
      return value;
    };
    const int architecture =
        10 * attribute(api::compute_capability_major) + attribute(api::compute_capability_minor);
    machines.push_back(make_machine(gpu_processor(fmt::format("sm_{}", architecture)),
                                    {.model = name.data(),
                                     .cores = attribute(api::multiprocessor_count),
                                     .memory_bytes = static_cast<i64>(memory),
                                     .l2_bytes = attribute(api::l2_cache_size),
                                     .resident_threads = attribute(api::max_threads_per_multiprocessor),
                                     .shared_bytes = attribute(api::max_shared_memory_per_block_optin)}));
  }
  return machines;
}

}  // namespace hone::cuda
