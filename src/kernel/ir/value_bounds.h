#pragma once

#include "kernel/ir/expr.h"

namespace hone {

/// Bounds an expression of integers, whatever its tensors hold. It follows masks, shifts and clamps, so it knows
/// that `(i32(W[k]) >> 4) - 8` lies in [-8, 7] for unsigned bytes. At worst it gives the range of the type.
Interval bounds_of_value(const Expr& expr);

}  // namespace hone
