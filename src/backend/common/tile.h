#pragma once

#include "schedule/loop_tree.h"

namespace hone {

/// The size of one copy of a register tile along each axis of its nest: the full size, or the tail's.
using TileShape = std::vector<i64>;

/// One vector, or one scalar, of a register tile.
struct TilePoint {
  std::vector<i64> offsets;
  int lanes = 1;  ///< Along the vector axis, starting at its offset.
};

/// Stands for the lanes of a vector.
constexpr VarId lane_id = 0;
/// These count through them in a loop.
constexpr VarId gathered_lane_id = 1;
constexpr VarId written_lane_id = 2;

/// Lanes this close together are loaded as whole vectors and then picked out, which beats loading each one.
constexpr bool is_picked_from_a_run(i64 stride) { return stride == -1 || (stride >= 2 && stride <= 4); }

inline TileShape full_shape(const Nest& nest) { return mapped(nest.axes, &NestAxis::tile); }

/// Reduction offsets move slowest, and the vector axis fastest.
std::vector<TilePoint> points_of(const Nest& nest, const TileShape& shape);

/// Orders points so that the operand with the most distinct loads is streamed through one register, while the
/// others stay in theirs.
void order_for_reuse(const LoopTree& tree, const Nest& nest, std::vector<TilePoint>& points);

/// An index at a point, with `lane_id` left to run over the point's lanes.
Index at_point(const Index& index, const Nest& nest, const TilePoint& point);
Index at_lane(const Index& index, const Nest& nest, const TilePoint& point, int lane);

}  // namespace hone
