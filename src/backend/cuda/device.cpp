#include "backend/cuda/device.h"

#include <fmt/format.h>

#include "support/poison.h"

namespace hone::cuda {

Device::Device(int ordinal, const std::string& library) : driver(library), machine(driver.devices().at(ordinal)) {
  int device = 0;
  api::Handle context = nullptr;
  driver.call(api::device_get, &device, ordinal);
  driver.call(api::device_primary_ctx_retain, &context, device);
  driver.call(api::ctx_set_current, context);
  driver.call(api::stream_create, &stream_, 0);
  driver.call(api::event_create, &start_, 0);
  driver.call(api::event_create, &end_, 0);
}

double Device::time(const std::function<void()>& enqueue) const {
  driver.call(api::event_record, start_, stream_);
  enqueue();
  driver.call(api::event_record, end_, stream_);
  wait();
  float milliseconds = 0;
  driver.call(api::event_elapsed_time, &milliseconds, start_, end_);
  return std::max(1e-3 * milliseconds, 1e-9);
}

std::shared_ptr<void> Device::record(const std::function<void()>& enqueue) const {
  api::Handle graph = nullptr;
  driver.call(api::stream_begin_capture, stream_, api::capture_mode_relaxed);
  enqueue();
  driver.call(api::stream_end_capture, stream_, &graph);
  const std::shared_ptr<void> owner = driver.own(graph, api::graph_destroy);
  api::Handle runnable = nullptr;
  driver.call(api::graph_instantiate, &runnable, graph, 0);
  return driver.own(runnable, api::graph_exec_destroy);
}

DeviceBuffer::DeviceBuffer(const Device& device, size_t bytes, size_t margin_bytes)
    : device_(&device), size_(bytes), margin_(margin_bytes) {
  device.driver.call(api::mem_alloc, &start_, std::max<size_t>(size_ + 2 * margin_, 1));
  owner_.reset(static_cast<void*>(nullptr),
               [&device, start = start_](void*) { device.driver.attempt(api::mem_free, start); });
  poison();
}

void DeviceBuffer::poison() const {
  device_->driver.call(api::memset_bytes, start_, poison_byte, size_ + 2 * margin_, device_->stream());
}

void DeviceBuffer::upload(const void* from) const {
  device_->driver.call(api::memcpy_to_device, address(), from, size_, device_->stream());
  device_->wait();
}

void DeviceBuffer::download(void* to) const {
  device_->driver.call(api::memcpy_to_host, to, address(), size_, device_->stream());
  device_->wait();
}

bool DeviceBuffer::has_whole_margins() const {
  std::vector<unsigned char> margins(2 * margin_);
  device_->driver.call(api::memcpy_to_host, margins.data(), start_, margin_, device_->stream());
  device_->driver.call(api::memcpy_to_host, margins.data() + margin_, address() + size_, margin_,
                       device_->stream());
  device_->wait();
  return std::ranges::count(margins, poison_byte) == count_of(margins);
}

LoadedProgram::LoadedProgram(const Device& device, const Program& program) : device_(device) {
  if (program.release > device.driver.release()) {
    throw std::runtime_error(fmt::format(
        "it was built by NVRTC {0}, but the driver is for CUDA {1}; update that, or give the builders NVRTC {1}",
        program.release, device.driver.release()));
  }
  api::Handle module = nullptr;
  device.driver.call(api::module_load_data, &module, program.image.data());
  module_ = device.driver.own(module, api::module_unload);
  for (const Call& call : program.calls) {
    api::Handle& function = kernels_.emplace_back(call, nullptr).second;
    device.driver.call(api::module_get_function, &function, module, call.kernel.c_str());
    device.driver.call(api::func_set_attribute, function, api::max_dynamic_shared_size_bytes,
                       static_cast<int>(call.shared_bytes));
  }
}

void LoadedProgram::launch(const Memory& memory, bool ahead_of_time) const {
  for (const auto& [call, function] : kernels_) {
    if (call.ahead_of_time != ahead_of_time) continue;
    std::vector<api::Address> values = mapped(call.pointers, [&](const Pointer& pointer) -> api::Address {
      if (pointer.storage == Storage::argument) return memory.arguments.at(pointer.place);
      return (pointer.storage == Storage::prepacked ? memory.prepacked : memory.workspace) + pointer.place;
    });
    for (int at = 0; at < call.size_count; ++at) values.push_back(memory.sizes.at(at));
    std::vector<void*> parameters;
    parameters.reserve(values.size());
    for (api::Address& value : values) parameters.push_back(&value);
    device_.driver.call(api::launch_kernel, function, call.blocks, 1, 1, call.threads, 1, 1, call.shared_bytes,
                        device_.stream(), parameters.data(), nullptr);
  }
}

}  // namespace hone::cuda
