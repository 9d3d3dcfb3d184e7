#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "kernel/ir/expr.h"

/// Sizes that are set at run time. A dimension or an axis has a *length* in each call, which is a formula of those
/// sizes. Its *extent* is the most that this can be.
namespace hone {

struct RunTimeSize {
  std::string name;
  Interval range;
};

/// A value for each run-time size, in their order.
using SizeValues = std::vector<i64>;
using Lengths = std::vector<Index>;

constexpr VarId size_id(int position) { return -1 - position; }
/// In a schedule, the step that a recurrence has reached. Like a size, it stands still while a loop nest runs.
constexpr VarId step_id = size_id(limits::run_time_sizes);
constexpr int position_of_size(VarId id) { return -1 - id; }
inline Index size_variable(int position, Interval range) {
  return Var{size_id(position), range.high + 1, range.low};
}

inline i64 extent_of(const Index& length) { return bounds_over_range(length).high; }
/// A variable that runs over [0, length). `extent` is that of the length.
Var variable_below(VarId id, i64 extent, const std::optional<Index>& length);
inline Var variable_below(VarId id, const Index& length) { return variable_below(id, extent_of(length), length); }

inline Lengths lengths_of(const std::vector<i64>& shape) { return {shape.begin(), shape.end()}; }
inline bool are_fixed(const Lengths& lengths) { return std::ranges::all_of(lengths, &Index::is_constant); }
/// How many steps of a size it takes to cover a length.
inline Index steps_in(const Index& length, i64 step) { return (length + (step - 1)) / step; }
Index elements_in(const Lengths& lengths);
/// Whether two formulas agree over the whole range.
bool same_length(const Index& a, const Index& b);

i64 value_at(const Index& length, std::span<const i64> values);
/// With constants in the place of the sizes, and each variable's extent cut to its length.
Index at_sizes(const Index& index, std::span<const i64> values);
Expr at_sizes(const Expr& expr, std::span<const i64> values);
bool has_sizes(const Expr& expr);

}  // namespace hone
