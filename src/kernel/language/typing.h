#pragma once

#include <variant>

#include "kernel/ir/expr.h"
#include "kernel/ir/kernel.h"

namespace hone::lang {

/// What a piece of source means. A number made of literals and sizes alone has no type until it meets one.
struct Value {
  std::variant<i64, double, Expr> meaning;
  size_t offset = 0;
  bool is_formula = false;  ///< Such a number that depends on run-time sizes. It is held as an i64 or an f64.
};

// These throw SyntaxError. `offset` is where the operator or function stands.

/// Gives a number its default type.
Expr to_expr(const Value& value);
Expr to_type(const Value& value, Type type);
/// As a tensor holds it.
Expr to_element(const Value& value, const Tensor& tensor);
Index to_index(const Value& value);
i64 to_integer(const Value& value);
/// An integer made of literals and sizes, run-time ones too.
Index to_length(const Value& value);
Value value_of_length(const Index& length, size_t offset);

Value convert(Type type, const Value& value, size_t offset);
Value apply_unary(Op op, const Value& value, size_t offset);
Value invert_bits(const Value& value, size_t offset);
Value apply_binary(Op op, const Value& left, const Value& right, size_t offset);
Value apply_select(const Value& condition, const Value& chosen, const Value& otherwise, size_t offset);

}  // namespace hone::lang
