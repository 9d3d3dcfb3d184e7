#pragma once

#include "model/graph.h"

/// Lets operators be written as formulas. A number takes the type of the other operand.
namespace hone::model {

struct Term {
  Term(Expr value) : expr(std::move(value)) {}
  Term(double value) : number(value) {}

  Expr as(Type type) const { return expr ? expr : make_cast(type, make_real(Type::f64, number)); }

  Expr expr;
  double number = 0;
};

inline std::vector<Expr> alike(Expr a, Expr b) {
  require(a->type == b->type, "it mixes the types {} and {}", name_of(a->type), name_of(b->type));
  return {std::move(a), std::move(b)};
}

inline Expr applied(Op op, const Expr& a) { return make_op(op, {a}); }
inline Expr applied(Op op, const Term& a, const Term& b) {
  const Type type = (a.expr ? a.expr : b.expr)->type;
  return make_op(op, alike(a.as(type), b.as(type)));
}
inline Expr operator+(const Term& a, const Term& b) { return applied(Op::add, a, b); }
inline Expr operator-(const Term& a, const Term& b) { return applied(Op::sub, a, b); }
inline Expr operator*(const Term& a, const Term& b) { return applied(Op::mul, a, b); }
inline Expr operator/(const Term& a, const Term& b) { return applied(Op::div, a, b); }
inline Expr less(const Term& a, const Term& b) { return applied(Op::less, a, b); }
inline Expr equal(const Term& a, const Term& b) { return applied(Op::equal, a, b); }
inline Expr clamped(const Expr& x, const Term& low, const Term& high) {
  return applied(Op::minimum, applied(Op::maximum, x, low), high);
}
inline Expr select(const Expr& condition, const Term& a, const Term& b) {
  const Type type = (a.expr ? a.expr : b.expr)->type;
  const std::vector<Expr> choices = alike(a.as(type), b.as(type));
  return make_op(Op::select, {condition, choices[0], choices[1]});
}

/// For x of at least 0. What is lost in rounding 1 + x is made up for, so a small one keeps its precision.
inline Expr log_one_plus(const Expr& x) {
  const Expr sum = 1 + x;
  return applied(Op::log, sum) + (x - (sum - 1)) / sum;
}

/// Whether `x` is the `maximum` or `minimum` of some values that it is among. A NaN always is.
inline Expr is_the_extreme(const Expr& x, const Expr& extreme) {
  return is_float(x->type) ? make_op(Op::logical_or, {equal(x, extreme), applied(Op::not_equal, x, x)})
                           : equal(x, extreme);
}

inline Expr is_finite(const Expr& x) { return less(applied(Op::abs, x), INFINITY); }

/// A tensor holds a truth value as a `u8`.
inline Expr flag(const Expr& condition) { return make_cast(Type::u8, condition); }
inline Expr is_set(const Expr& x) { return applied(Op::not_equal, x, 0); }

/// The kernel language rounds toward minus infinity, and ONNX toward 0.
inline Expr truncated_remainder(const Expr& a, const Expr& b) {
  // The least integer has no absolute value, so the remainder is corrected instead.
  if (!is_float(a->type)) {
    const Expr rest = applied(Op::mod, a, b);
    const Expr crosses =
        make_op(Op::logical_and, {is_set(rest), applied(Op::not_equal, flag(less(a, 0)), flag(less(b, 0)))});
    return select(crosses, rest - b, rest);
  }
  const Expr size = applied(Op::mod, applied(Op::abs, a), applied(Op::abs, b));
  return select(less(a, 0), applied(Op::negate, size), size);
}

inline Expr truncated_quotient(const Expr& a, const Expr& b) {
  return is_float(a->type) ? a / b : (a - truncated_remainder(a, b)) / b;
}

}  // namespace hone::model
