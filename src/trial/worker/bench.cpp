#include "trial/worker/bench.h"

#include "kernel/check/inputs.h"
#include "kernel/language/parse.h"

namespace hone {

Bench::Bench(const Source& kernel_source, bool with_real_values, int threads)
    : source(kernel_source),
      real_values(with_real_values),
      kernel_(parse_kernel(source)),
      buffers_(kernel_.tensors.size()) {
  by_tensor_.resize(kernel_.tensors.size());
  for (const int id : kernel_.arguments()) {
    const i64 bytes = kernel_.tensors[id].bytes();
    buffers_[id].reset(bytes, edge(), bytes >= large_tensor_bytes);
    if (bytes >= large_tensor_bytes / 4) buffers_[id].populate(threads);
    arguments_.push_back(by_tensor_[id] = buffers_[id].data());
  }
  if (!kernel_.anchor.empty()) arguments_.push_back(kernel_.anchor.data());
  change_inputs([&] { fill_inputs(kernel_, by_tensor_, patterns_for(kernel_, real_values)[0]); });
}

void Bench::change_inputs(const std::function<void()>& change) {
  const std::vector<int> ids = kernel_.arguments();
  for (const int id : ids) buffers_[id].set_writable(true);
  change();
  for (const int id : ids) buffers_[id].set_writable(kernel_.tensors[id].role == Role::output);
  for (size_t at = 0; at < copies_.size(); ++at) copies_[at].upload(arguments_[at]);
}

void Bench::prepare_checks(double work) {
  if (work <= check_work_) return;
  // An earlier checker may have changed the inputs.
  const auto held = checker_ ? std::nullopt : std::optional(patterns_for(kernel_, real_values)[0]);
  change_inputs([&] { checker_ = fill_telling_inputs(kernel_, by_tensor_, real_values, held, work); });
  check_work_ = work;
}

bool Bench::add_extremes() {
  if (checker_->is_slow()) return false;
  checker_.reset();
  change_inputs([&] { checker_ = add_extreme_inputs(kernel_, by_tensor_, check_work_); });
  return true;
}

size_t Bench::bytes() const {
  size_t total = checker_ ? checker_->bytes() : 0;
  for (const GuardedBuffer& buffer : buffers_) total += buffer.size();
  return total;
}

void Bench::flush() const {
  for (const GuardedBuffer& buffer : buffers_) buffer.flush();
}

const std::vector<cuda::DeviceBuffer>& Bench::copies_on(const cuda::Device& device) {
  const std::vector<int> ids = kernel_.arguments();
  for (size_t at = copies_.size(); at < ids.size(); ++at)
    copies_.emplace_back(device, buffers_[ids[at]].size()).upload(arguments_[at]);
  return copies_;
}

}  // namespace hone
