#include "kernel/language/typing.h"

#include <fmt/format.h>

#include <cmath>

#include "kernel/ir/print.h"
#include "kernel/ir/rounding.h"
#include "kernel/ir/sizes.h"
#include "kernel/language/lexer.h"

namespace hone::lang {
namespace {

const Expr* typed(const Value& value) { return value.is_formula ? nullptr : std::get_if<Expr>(&value.meaning); }
const Expr* formula(const Value& value) { return value.is_formula ? &std::get<Expr>(value.meaning) : nullptr; }
const i64* whole(const Value& value) { return std::get_if<i64>(&value.meaning); }
bool is_integral(const Value& value) {
  return whole(value) || (formula(value) && (*formula(value))->type == Type::i64);
}

double real_of(const Value& value) {
  return whole(value) ? static_cast<double>(*whole(value)) : std::get<double>(value.meaning);
}

bool within_index_limit(const Index& index) {
  const Interval range = index.bounds();
  return range.low >= -limits::index_magnitude && range.high <= limits::index_magnitude;
}

std::optional<Index> as_index(const Value& value) {
  if (whole(value)) return Index(*whole(value));
  const Expr* expr = std::get_if<Expr>(&value.meaning);
  if (expr && (*expr)->kind == Node::Kind::index) return (*expr)->indices[0];
  return std::nullopt;
}

Expr to_condition(const Value& value) {
  if (typed(value) && (*typed(value))->type == Type::boolean) return *typed(value);
  throw SyntaxError{value.offset, "expected a condition; compare the value, as in 'x != 0'"};
}

void refuse_condition(const Value& value) {
  if (typed(value) && (*typed(value))->type == Type::boolean) {
    throw SyntaxError{value.offset, "a condition is not a number; write select(condition, a, b) or f32(condition)"};
  }
}

std::pair<Expr, Expr> unify(const Value& left, const Value& right, size_t offset) {
  if (!typed(left) && !typed(right)) {
    const Type type = is_integral(left) && is_integral(right) ? Type::i32 : Type::f32;
    return {to_type(left, type), to_type(right, type)};
  }
  const Type type = (*typed(typed(left) ? left : right))->type;
  if (typed(left) && typed(right) && (*typed(right))->type != type) {
    const Type other = (*typed(right))->type;
    const auto rank = [](Type t) { return std::pair(is_float(t), bytes_of(t)); };
    const bool widen_left = rank(type) < rank(other);
    throw SyntaxError{
        offset, fmt::format("cannot mix {} and {}; write {}(...) around the {} operand", name_of(type),
                            name_of(other), name_of(widen_left ? other : type), widen_left ? "left" : "right")};
  }
  return {to_type(left, type), to_type(right, type)};
}

/// Unlike a kernel's own integers, sizes and literals do not wrap.
std::optional<i64> fold_integers(Op op, i64 a, i64 b) {
  if (op == Op::add) return checked_add(a, b);
  if (op == Op::sub) return checked_add(a, checked_mul(b, -1));
  if (op == Op::mul || (op == Op::div && b == -1)) return checked_mul(a, b);
  if (op == Op::shift_left && b >= 0) {
    // After 64 doublings, any number but 0 has overflowed.
    for (i64 left = std::min<i64>(b, 64); left > 0; --left) a = checked_mul(a, 2);
    return a;
  }
  if (is_comparison(op) || !info_of(op).on_integers) return std::nullopt;
  return info_of(op).on_integers(a, b);
}

Expr make_test(Index value, bool equality) {
  return make_guarded({{std::move(value), equality}}, make_integer(Type::boolean, 1),
                      make_integer(Type::boolean, 0));
}

/// Multiplying out a chain of sums would double the terms at every link.
bool has_few_terms(const Index& a, const Index& b) {
  constexpr size_t most_terms = 64;
  return a.is_constant() || b.is_constant() || a.terms().size() * b.terms().size() <= most_terms;
}

/// Null where the result is not quasi-affine, or too large for an index: it is then plain i64 arithmetic.
Expr combine_indices(Op op, const Index& a, const Index& b) {
  if (!within_index_limit(a) || !within_index_limit(b)) return nullptr;
  const auto kept = [](Index index) { return within_index_limit(index) ? make_index(std::move(index)) : nullptr; };
  try {
    if (op == Op::add) return kept(a + b);
    if (op == Op::sub) return kept(a - b);
    if (op == Op::mul && !(a.has_loop_variables() && b.has_loop_variables()) && has_few_terms(a, b))
      return kept(a * b);
    if (op == Op::div && b.is_constant() && b.constant() != 0) return kept(a / b.constant());
    if (op == Op::mod && b.is_constant() && b.constant() != 0) return kept(a % b.constant());
    if (op == Op::less) return make_test(b - a - 1, false);
    if (op == Op::less_equal) return make_test(b - a, false);
    return op == Op::equal ? make_test(a - b, true) : nullptr;
  } catch (const std::overflow_error&) {
    return nullptr;
  }
}

/// The result of an operation on numbers with no type, of which one is a formula.
Value untyped_result(const Expr& result, size_t offset) {
  if (result->kind == Node::Kind::index) return value_of_length(result->indices[0], offset);
  return {result, offset, result->type != Type::boolean};
}

}  // namespace

Value value_of_length(const Index& length, size_t offset) {
  return length.is_constant() ? Value{length.constant(), offset} : Value{make_index(length), offset, true};
}

Index to_length(const Value& value) {
  std::optional<Index> length = typed(value) ? std::nullopt : as_index(value);
  if (length) return std::move(*length);
  throw SyntaxError{value.offset, value.is_formula
                                      ? "run-time sizes may be added and multiplied, and divided by constants"
                                      : "expected an integer made of literals and sizes"};
}

Expr to_expr(const Value& value) {
  return typed(value) ? *typed(value) : to_type(value, is_integral(value) ? Type::i32 : Type::f32);
}

Expr to_type(const Value& value, Type type) {
  if (const Expr* expr = typed(value)) {
    if ((*expr)->type == type) return *expr;
    throw SyntaxError{value.offset, fmt::format("expected {0} but found {1}; write {0}(...) around it",
                                                name_of(type), name_of((*expr)->type))};
  }
  if (type == Type::boolean) return to_condition(value);
  if (const Expr* expr = formula(value)) {
    const std::optional<Index> index = as_index(value);
    if (!is_float(type) && !is_integral(value))
      throw SyntaxError{value.offset,
                        fmt::format("this is not an integer; write f32(...) around the {} operand", name_of(type))};
    // Its ends have to fit, as a literal would.
    if (index) {
      for (const i64 end : {bounds_over_range(*index).low, extent_of(*index)}) to_type({end, value.offset}, type);
    }
    return make_cast(type, *expr);
  }
  if (is_float(type)) {
    Expr number = whole(value) ? make_integer(type, *whole(value)) : make_real(type, real_of(value));
    if (!is_half(type) || std::isfinite(number->real) || !std::isfinite(real_of(value))) return number;
    throw SyntaxError{value.offset, fmt::format("{} does not fit in {}; write f32(...) around the other operand",
                                                real_of(value), name_of(type))};
  }
  if (!whole(value)) {
    throw SyntaxError{value.offset, fmt::format("{} is not an integer; write f32(...) around the {} operand",
                                                real_of(value), name_of(type))};
  }
  if (wrap_to(type, *whole(value)) != *whole(value)) {
    throw SyntaxError{value.offset,
                      fmt::format("{0} does not fit in {1}; write {1}({0}) to wrap it, or use a wider type",
                                  *whole(value), name_of(type))};
  }
  return make_integer(type, *whole(value));
}

Expr to_element(const Value& value, const Tensor& tensor) {
  return tensor.is_bool ? make_cast(tensor.type, to_condition(value)) : to_type(value, tensor.type);
}

Index to_index(const Value& value) {
  std::optional<Index> index = as_index(value);
  if (!index || !within_index_limit(*index)) {
    throw SyntaxError{value.offset,
                      "an index is built from loop variables and sizes with + and -, and *, / and % by constants, "
                      "and stays within 2^40; gather(T[...]) takes any integers"};
  }
  return std::move(*index);
}

i64 to_integer(const Value& value) {
  if (!whole(value)) throw SyntaxError{value.offset, "expected an integer made of literals and fixed sizes"};
  return *whole(value);
}

Value convert(Type type, const Value& value, size_t offset) {
  if (type == Type::boolean && !(typed(value) && (*typed(value))->type == type))
    return apply_binary(Op::not_equal, value, {i64{0}, offset}, offset);
  if (whole(value)) return {make_integer(type, *whole(value)), offset};
  const Expr* expr = std::get_if<Expr>(&value.meaning);
  return {make_cast(type, expr ? *expr : make_real(Type::f64, real_of(value))), offset};
}

Value apply_unary(Op op, const Value& value, size_t offset) {
  if (op == Op::logical_not) return {make_op(op, {to_condition(value)}), offset};
  refuse_condition(value);
  if (op == Op::tf32) return {make_op(op, {to_type(value, Type::f32)}), offset};
  const bool keeps_integers = op == Op::floor || op == Op::round;
  if (whole(value) && op == Op::abs) return {checked_mul(*whole(value), *whole(value) < 0 ? -1 : 1), offset};
  if (whole(value) && keeps_integers) return {value.meaning, offset};
  if (op == Op::negate && as_index(value)) return apply_binary(Op::sub, {i64{0}, offset}, value, offset);
  if (formula(value)) {
    const Type type = is_integral(value) && (keeps_integers || info_of(op).on_integers) ? Type::i64 : Type::f64;
    return untyped_result(to_expr(apply_unary(op, convert(type, value, offset), offset)), offset);
  }
  if (!typed(value)) return {evaluate_real(op, real_of(value)), offset};

  const Expr& operand = *typed(value);
  if (!is_float(operand->type) && keeps_integers) return {operand, offset};
  if (!is_float(operand->type) && !info_of(op).on_integers) {
    throw SyntaxError{value.offset, fmt::format("{} needs a float, but this is {}; write f32(...) around it",
                                                name_of(op), name_of(operand->type))};
  }
  return {make_op(op, {operand}), offset};
}

Value invert_bits(const Value& value, size_t offset) {
  refuse_condition(value);
  const Value ones{i64{-1}, offset};
  return apply_binary(Op::bit_xor, value, typed(value) ? convert((*typed(value))->type, ones, offset) : ones,
                      offset);
}

Value apply_binary(Op op, const Value& left, const Value& right, size_t offset) {
  const size_t start = std::min({left.offset, right.offset, offset});
  if (op == Op::logical_and || op == Op::logical_or) {
    return {make_op(op, {to_condition(left), to_condition(right)}), start};
  }
  refuse_condition(left);
  refuse_condition(right);
  const auto is_integer = [](const Value& value) {
    return is_integral(value) || (typed(value) && !is_float((*typed(value))->type));
  };
  if (!info_of(op).on_reals && !(is_integer(left) && is_integer(right)))
    throw SyntaxError{offset, "an operation on bits needs integers; write i32(...) around a float"};
  const bool zero_divisor = typed(right) ? is_zero(*typed(right)) && !is_float((*typed(right))->type)
                                         : whole(right) && *whole(right) == 0;
  if ((op == Op::div || op == Op::mod) && is_integer(left) && zero_divisor) {
    throw SyntaxError{right.offset, "division by zero"};
  }
  if (whole(left) && whole(right)) {
    if (const auto folded = fold_integers(op, *whole(left), *whole(right))) return {*folded, start};
  }
  if (!typed(left) && !typed(right) && (formula(left) || formula(right))) {
    const Type type = is_integral(left) && is_integral(right) && info_of(op).on_integers ? Type::i64 : Type::f64;
    const auto widened = [&](const Value& value) {
      return type == Type::i64 && whole(value) ? value : convert(type, value, value.offset);
    };
    return untyped_result(to_expr(apply_binary(op, widened(left), widened(right), offset)), start);
  }
  if (!typed(left) && !typed(right)) {
    const double result = evaluate_real(op, real_of(left), real_of(right));
    if (is_comparison(op)) return {make_integer(Type::boolean, result != 0 ? 1 : 0), start};
    return {result, start};
  }
  if (const auto a = as_index(left), b = as_index(right); a && b) {
    if (Expr combined = combine_indices(op, *a, *b)) return {std::move(combined), start};
  }
  auto [a, b] = unify(left, right, offset);
  if (!is_float(a->type) && !info_of(op).on_integers) {
    throw SyntaxError{
        offset, fmt::format("{} needs floats, but these are {}; write f32(...)", name_of(op), name_of(a->type))};
  }
  if (op == Op::pow && b->kind == Node::Kind::constant && (b->real == 2 || b->real == 3) && a->size < 100) {
    Expr square = make_op(Op::mul, {a, a});
    return {b->real == 2 ? square : make_op(Op::mul, {square, a}), start};
  }
  return {make_op(op, {std::move(a), std::move(b)}), start};
}

Value apply_select(const Value& condition, const Value& chosen, const Value& otherwise, size_t offset) {
  Expr test = to_condition(condition);
  if (test->kind == Node::Kind::constant && whole(chosen) && whole(otherwise)) {
    return {(is_zero(test) ? otherwise : chosen).meaning, offset};
  }
  auto [a, b] = unify(chosen, otherwise, offset);
  return {make_op(Op::select, {std::move(test), std::move(a), std::move(b)}), offset};
}

}  // namespace hone::lang
