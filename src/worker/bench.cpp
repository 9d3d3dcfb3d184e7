#include "worker/bench.h"

#include "check/inputs.h"
#include "lang/parse.h"

namespace hone {

Bench::Bench(const Source& kernel_source, bool with_real_values)
    : source(kernel_source),
      real_values(with_real_values),
      kernel_(parse_kernel(source)),
      buffers_(kernel_.tensors.size()) {
  by_tensor_.resize(kernel_.tensors.size());
  for (const int id : kernel_.arguments()) {
    const i64 bytes = kernel_.tensors[id].bytes();
    buffers_[id].reset(bytes, edge(), bytes >= large_tensor_bytes);
    arguments_.push_back(by_tensor_[id] = buffers_[id].data());
  }
  checker_ = fill_telling_inputs(kernel_, by_tensor_, real_values);
  for (const int id : kernel_.arguments()) buffers_[id].set_writable(kernel_.tensors[id].role == Role::output);
}

bool Bench::add_extremes() {
  if (checker_->is_slow()) return false;
  checker_.reset();
  const std::vector<int> ids = kernel_.arguments();
  for (const int id : ids) buffers_[id].set_writable(true);
  checker_ = add_extreme_inputs(kernel_, by_tensor_);
  for (const int id : ids) buffers_[id].set_writable(kernel_.tensors[id].role == Role::output);
  for (size_t at = 0; at < copies_.size(); ++at) copies_[at].upload(arguments_[at]);
  return true;
}

size_t Bench::bytes() const {
  size_t total = checker_->bytes();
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
