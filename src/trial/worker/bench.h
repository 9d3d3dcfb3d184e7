#pragma once

#include "backend/cuda/device.h"
#include "kernel/check/checker.h"
#include "trial/requests/measurement.h"
#include "trial/worker/guarded_buffer.h"

namespace hone {

/// One kernel's arguments with their reference results, kept from trial to trial.
class Bench {
 public:
  /// With real values, buffers start at a guard page. Otherwise they end at one, so both ends get tried.
  Bench(const Source& kernel_source, bool with_real_values, int threads = 1);

  const Source source;
  const bool real_values;
  i64 owner = 0;  ///< The owner of the latest request that used it.

  const Kernel& kernel() const { return kernel_; }
  /// At an anchor, they end with a pointer to its values. Code that is fixed there does not look at that.
  void** arguments() { return arguments_.data(); }
  /// Computes the reference results. It may change the inputs, so it must come before a candidate is prepared.
  void prepare_checks(double work = usual_check_work);
  Checker& checker() { return *checker_; }
  GuardedBuffer::Edge edge() const { return real_values ? GuardedBuffer::Edge::start : GuardedBuffer::Edge::end; }
  size_t bytes() const;
  void flush() const;
  /// Writes extreme values over the inputs. False if computing their reference results would take too long.
  bool add_extremes();
  /// Copies of the arguments, in their order, which are kept on the device.
  const std::vector<cuda::DeviceBuffer>& copies_on(const cuda::Device& device);

 private:
  void change_inputs(const std::function<void()>& change);

  Kernel kernel_;
  std::vector<GuardedBuffer> buffers_;
  std::vector<void*> arguments_;
  std::vector<void*> by_tensor_;
  std::unique_ptr<Checker> checker_;
  double check_work_ = 0;
  std::vector<cuda::DeviceBuffer> copies_;
};

}  // namespace hone
