#include "kernel/ir/value_bounds.h"

#include <algorithm>

namespace hone {
namespace {

constexpr Interval any_value{INT64_MIN, INT64_MAX};

Interval joint(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// The result before it wraps. The operands have at most 32 bits, so nothing here overflows.
Interval bounds_of_operation(Op op, Interval a, Interval b) {
  // These are monotonic in each operand, so their extremes lie at the corners.
  const bool is_monotonic = op == Op::add || op == Op::sub || op == Op::negate || is_extremum(op) ||
                            (op == Op::shift_right && b.low >= 0) || (op == Op::div && b.low > 0);
  const bool is_small_product = op == Op::mul && a.high <= INT32_MAX;
  if (is_monotonic || is_small_product) {
    const auto at = info_of(op).on_integers;
    const auto [low, high] =
        std::minmax({at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)});
    return {low, high};
  }
  if (op == Op::mod && b.low > 0) return {0, b.high - 1};
  if (op == Op::bit_and && (a.low >= 0 || b.low >= 0))
    return {0, std::min(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX)};
  return any_value;
}

Interval bounds_before_wrapping(const Node& node) {
  if (node.kind == Node::Kind::constant) return {node.integer, node.integer};
  if (node.kind == Node::Kind::index) return node.indices[0].bounds();
  if (node.kind == Node::Kind::guarded || node.op == Op::select)
    return joint(bounds_of_value(node.args.end()[-2]), bounds_of_value(node.args.back()));
  const bool has_integer_operands = !node.args.empty() && !is_float(node.args[0]->type);
  if (node.kind == Node::Kind::cast && has_integer_operands) return bounds_of_value(node.args[0]);
  if (node.kind != Node::Kind::operation || !has_integer_operands || node.args[0]->type == Type::i64)
    return any_value;
  return bounds_of_operation(node.op, bounds_of_value(node.args.front()), bounds_of_value(node.args.back()));
}

}  // namespace

Interval bounds_of_value(const Expr& expr) {
  if (expr->type == Type::boolean) return {0, 1};
  const Interval whole{lowest_of(expr->type), highest_of(expr->type)};
  const Interval found = bounds_before_wrapping(*expr);
  return found.low >= whole.low && found.high <= whole.high ? found : whole;
}

}  // namespace hone
