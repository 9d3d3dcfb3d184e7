#include "backend/common/tile.h"

#include <map>

namespace hone {
namespace {

Index with_offsets(const Index& index, const Nest& nest, const TilePoint& point, const Index& lane) {
  return index.substitute([&](Var var) -> Index {
    const int axis = nest.axes.empty() ? -1 : var.id - nest.axes[0].offset.id;
    if (axis < 0 || axis >= count_of(nest.axes)) return var;
    return axis == nest.vector_axis ? lane + point.offsets[axis] : point.offsets[axis];
  });
}

}  // namespace

std::vector<TilePoint> points_of(const Nest& nest, const TileShape& shape) {
  std::vector<TilePoint> points{{std::vector<i64>(shape.size())}};
  const auto expand = [&](int axis) {
    const i64 step = axis == nest.vector_axis ? nest.lanes : 1;
    std::vector<TilePoint> expanded;
    for (const TilePoint& point : points) {
      for (i64 offset = 0; offset < shape[axis]; offset += step) {
        TilePoint& added = expanded.emplace_back(point);
        added.offsets[axis] = offset;
        if (axis == nest.vector_axis) added.lanes = static_cast<int>(std::min(step, shape[axis] - offset));
      }
    }
    points = std::move(expanded);
  };
  for (const bool reduce : {true, false}) {
    for (int axis = 0; axis < count_of(shape); ++axis) {
      if (nest.axes[axis].reduce == reduce && axis != nest.vector_axis) expand(axis);
    }
    if (nest.vector_axis >= 0 && nest.axes[nest.vector_axis].reduce == reduce) expand(nest.vector_axis);
  }
  return points;
}

void order_for_reuse(const LoopTree& tree, const Nest& nest, std::vector<TilePoint>& points) {
  std::vector<std::pair<int, int>> best;  // For each point: when its load first appears, and its own position.
  size_t most_loads = 0;
  // Under a mask whose other value is no constant, a read is no operand.
  const auto loads = nest.mask.weight
                         ? loads_in(nest.value)
                         : mapped(operands_of(nest.value), [](const Expr& each) { return &load_of(each); });
  for (const Node* load : loads) {
    const Index address = tree.address_of(*load);
    std::map<Index, int> first_use;
    auto order = mapped(numbers_below(count_of(points)), [&](int at) {
      return std::pair(first_use.emplace(at_lane(address, nest, points[at], 0), at).first->second, at);
    });
    if (first_use.size() > most_loads) best = std::move(order);
    most_loads = std::max(most_loads, first_use.size());
  }
  if (best.empty()) return;
  std::ranges::sort(best);
  points = mapped(best, [&](const auto& each) { return std::move(points[each.second]); });
}

Index at_point(const Index& index, const Nest& nest, const TilePoint& point) {
  return with_offsets(index, nest, point, Var{lane_id, point.lanes});
}

Index at_lane(const Index& index, const Nest& nest, const TilePoint& point, int lane) {
  return with_offsets(index, nest, point, lane);
}

}  // namespace hone
