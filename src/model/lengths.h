#pragma once

#include "kernel/ir/sizes.h"

/// Arithmetic on lengths that may depend on run-time sizes, as a model's shapes need it.
namespace hone::model {

/// Whether `value` is at least 0. Throws InputError if that differs over the range; `what` completes "whether".
bool is_not_negative(const Index& value, std::string_view what);
/// `value`, or the bound that it passes. Throws likewise.
Index clamped_length(const Index& value, const Index& low, const Index& high, std::string_view what);
/// For what only fixed sizes can do. Throws InputError, whose message starts with `what`.
i64 fixed_length(const Index& length, std::string_view what);

bool same_lengths(const Lengths& a, const Lengths& b);
/// Empty unless the divisor divides the dividend as a polynomial.
std::optional<Index> exact_quotient(Index dividend, const Index& divisor);

/// The indices in a dense tensor of the shape `to` of the element that is at `at` in one of the shape `from`. Empty
/// if finding them would take a division by a run-time size.
std::optional<std::vector<Index>> reindexed(const std::vector<Index>& at, const Lengths& from, const Lengths& to);

/// The whole number that an expression stands for, if it is a constant or a formula of sizes.
std::optional<Index> length_in(const Expr& expr);
/// A cast or an operation, worked out as far as its constants and the ranges of its sizes allow.
Expr folded(const Node& node, std::vector<Expr> args);

}  // namespace hone::model
