#include "worker/bench.h"

#include <algorithm>

#include "check/inputs.h"
#include "lang/parse.h"

namespace hone {

Bench::Bench(const Source& kernel_source, bool with_real_values)
    : source(kernel_source),
      real_values(with_real_values),
      kernel_(parse_kernel(source)),
      buffers_(kernel_.tensors.size()) {
  std::vector<void*> by_tensor(kernel_.tensors.size());
  for (const int id : kernel_.arguments()) {
    buffers_[id].reset(kernel_.tensors[id].bytes(), edge());
    arguments_.push_back(by_tensor[id] = buffers_[id].data());
  }
  const auto try_pattern = [&](Pattern pattern) {
    for (const int id : kernel_.arguments()) {
      if (!kernel_.tensors[id].body) fill(kernel_.tensors[id], by_tensor[id], pattern, id);
    }
    checker_ = std::make_unique<Checker>(kernel_, by_tensor);
    return checker_->decisiveness();
  };
  // Inputs that make the results NaN, or drown them in rounding, would let anything pass.
  const std::vector<Pattern> patterns = patterns_for(kernel_, real_values);
  std::vector<double> scores;
  while (scores.size() < patterns.size() && (scores.empty() || scores.back() < 0.8))
    scores.push_back(try_pattern(patterns[scores.size()]));
  if (const auto best = std::ranges::max_element(scores); best + 1 != scores.end())
    try_pattern(patterns[best - scores.begin()]);
  for (const int id : kernel_.arguments()) buffers_[id].set_writable(kernel_.tensors[id].role == Role::output);
}

size_t Bench::bytes() const {
  size_t total = 0;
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
