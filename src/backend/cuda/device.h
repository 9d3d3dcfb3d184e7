#pragma once

#include <functional>

#include "backend/cuda/driver.h"
#include "backend/cuda/program.h"

namespace hone::cuda {

/// One GPU, as the calling thread's context, with the stream that all work goes to. It lasts as long as the
/// process.
class Device {
 public:
  explicit Device(int ordinal, const std::string& library = driver_library);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  const Driver driver;
  const Machine machine;

  api::Handle stream() const { return stream_; }
  void wait() const { driver.call(api::stream_synchronize, stream_); }
  /// The seconds that the device takes for the work which `enqueue` gives it.
  double time(const std::function<void()>& enqueue) const;
  /// Records that work as a graph, which the device can run with no help from the host.
  std::shared_ptr<void> record(const std::function<void()>& enqueue) const;

 private:
  api::Handle stream_ = nullptr;
  api::Handle start_ = nullptr;
  api::Handle end_ = nullptr;
};

/// Device memory between two poisoned margins, which show a write just outside it.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(const Device& device, size_t bytes, size_t margin_bytes = 1024);

  api::Address address() const { return start_ + margin_; }
  size_t size() const { return size_; }
  /// The margins too.
  void poison() const;
  void upload(const void* from) const;
  void download(void* to) const;
  bool has_whole_margins() const;

 private:
  const Device* device_ = nullptr;
  std::shared_ptr<void> owner_;
  api::Address start_ = 0;
  size_t size_ = 0;
  size_t margin_ = 0;
};

/// A program that is ready to be launched.
class LoadedProgram {
 public:
  struct Memory {
    std::vector<api::Address> arguments;
    api::Address prepacked = 0;
    api::Address workspace = 0;
    SizeValues sizes = {};
  };

  LoadedProgram(const Device& device, const Program& program);
  /// Enqueues the kernels that run ahead of time, or those of a call.
  void launch(const Memory& memory, bool ahead_of_time) const;

 private:
  const Device& device_;
  std::shared_ptr<void> module_;
  std::vector<std::pair<Call, api::Handle>> kernels_;
};

}  // namespace hone::cuda
