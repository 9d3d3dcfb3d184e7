#pragma once

#include "schedule/schedule.h"

namespace hone {

/// One side of a product that dot instructions can compute: a read, which may be padded or clamped, plus a
/// constant.
struct DotOperand {
  Expr load;
  Interval limits;  ///< What the read is clamped to. At most, the range of its type.
  std::vector<Condition> conditions;
  Expr filler;          ///< The padding value where the conditions fail, in the load's type.
  i64 offset = 0;       ///< Is added to the read.
  i64 shift = 0;        ///< Is added as well, to fit the instruction's type, and is taken off the sum again.
  int dimension = 0;    ///< The one that the grouped axis runs along.
  bool slides = false;  ///< Groups start at every element, as in a window, and so overlap.
  bool ends_in_zeros = false;
};

/// The two operands of a stage, if `primitive::dot` can group that axis into words of those types.
std::optional<std::array<DotOperand, 2>> dot_operands(const Schedule& schedule, int tensor, int axis,
                                                      DotTypes types);
DotDetails details_of(const std::array<DotOperand, 2>& operands, DotTypes types);

/// Adds the stage for the zero-point compensation, which undoes an operand's `shift`, and gives a load of it.
Expr add_compensation(Schedule& schedule, int tensor, const Expr& term);

}  // namespace hone
