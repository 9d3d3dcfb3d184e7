#include "trial/worker/baseline_slice.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

/// Cuts the axes from `first` on, outermost first, to a part in `excess` of their points.
void cut_axes(Tensor& tensor, size_t first, double excess) {
  for (size_t at = first; at < tensor.axes.size() && excess > 1; ++at) {
    const auto extent = static_cast<double>(tensor.axes[at].extent);
    const double kept = std::max(1.0, std::floor(extent / excess));
    excess *= kept / extent;
    tensor.axes[at].extent = static_cast<i64>(kept);
  }
}

}  // namespace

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
  for (Tensor& tensor : kernel.tensors) cut_axes(tensor, 0, excess);
  return kernel;
}

Kernel with_short_reductions(Kernel kernel, double terms) {
  kernel.ranged = nullptr;
  for (Tensor& tensor : kernel.tensors) {
    if (tensor.reducer != Reducer::none)
      cut_axes(tensor, tensor.shape.size(), tensor.points() / static_cast<double>(tensor.elements()) / terms);
  }
  return kernel;
}

}  // namespace hone
