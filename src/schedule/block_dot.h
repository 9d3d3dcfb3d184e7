#pragma once

#include "schedule/loop_tree.h"

namespace hone {

/// One side of a product that `primitive::block_dot` turns into words.
struct BlockOperand {
  i64 shift = 0;    ///< Is added to fit the instruction's type, and is taken off the sum again.
  int bits = 8;     ///< That each value takes in memory.
  i64 largest = 0;  ///< The greatest size that a shifted value can have.
};

/// The two operands of a stage, if `primitive::block_dot` can take it with words of those types.
std::optional<std::array<BlockOperand, 2>> block_operands(const Schedule& schedule, int tensor, DotTypes types);

/// Writes out each dot of a nest as its sum over the axis, which then has one value.
void unroll_dots(Nest& nest, int axis);

}  // namespace hone
