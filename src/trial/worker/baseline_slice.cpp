#include "trial/worker/baseline_slice.h"

#include <algorithm>
#include <cmath>

namespace hone {

double work_of(const Kernel& kernel) {
  double work = 0;
  for (const Tensor& tensor : kernel.tensors) {
    double per_point = 1;
    for_each_node(tensor.body, [&](const Node& node) { per_point += is_transcendental(node.op) ? 15 : 1; });
    work += per_point * tensor.points();
  }
  return work;
}

Kernel slice_of(Kernel kernel, double work) {
  kernel.ranged = nullptr;
  const double excess = work_of(kernel) / work;
  for (Tensor& tensor : kernel.tensors) {
    double left = excess;
    for (Axis& axis : tensor.axes) {
      if (left <= 1) break;
      const auto extent = static_cast<double>(axis.extent);
      const double kept = std::max(1.0, std::floor(extent / left));
      left *= kept / extent;
      axis.extent = static_cast<i64>(kept);
    }
  }
  return kernel;
}

}  // namespace hone
