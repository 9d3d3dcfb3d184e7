#pragma once

#include <cctype>

#include "kernel/ir/type.h"

namespace hone {

/// An operation on single values. The table in op.cpp says what each one means.
///
/// Integers wrap. Their `div` and `mod` round toward minus infinity, and give 0 for a divisor of 0. A float `mod`
/// has the divisor's sign. A multiplication and an addition may be fused, unless the product is a rounded one.
///
/// Workload keys are hashed from these numbers, so none may ever change. They share one range with those of
/// `Node::Kind`. A new operation takes the next free number, and may stand anywhere.
enum class Op : std::uint8_t {
  none = 0,  ///< In a node that is not an operation.
  select = 5,
  negate = 7,
  abs = 8,
  sqrt = 9,
  exp = 10,
  log = 11,
  tanh = 12,
  erf = 13,
  sin = 38,
  cos = 39,
  atan = 45,
  sigmoid = 14,
  floor = 15,
  round = 16,
  logical_not = 17,
  add = 18,
  sub = 19,
  mul = 20,
  div = 21,
  mod = 22,
  min = 23,  ///< Given a NaN, `min` and `max` may give either operand,
  max = 24,
  minimum = 36,  ///< whereas these two give the NaN. On integers they become `min` and `max`.
  maximum = 37,
  pow = 25,
  less = 26,
  less_equal = 27,
  equal = 28,
  not_equal = 29,
  logical_and = 30,
  logical_or = 31,
  bit_and = 40,
  bit_or = 41,
  bit_xor = 42,
  shift_left = 43,  ///< A count that is negative, or not below the type's width, shifts all bits out.
  shift_right = 44,
  tf32 = 32,  ///< Rounds an f32 to the precision of tensor cores.
};

enum class OpClass : std::uint8_t {
  addition,
  multiplication,
  division,
  extremum,
  comparison,
  logic,
  bitwise,
  selection,
  function,        ///< One that has a correctly rounded result.
  transcendental,  ///< One that each back end approximates in its own way.
  conversion,
};

struct OpInfo {
  std::string_view name;  ///< As the kernel language writes it.
  int arity = 0;
  OpClass op_class = OpClass::selection;
  int cycles = 1;  ///< Roughly, for one vector of f32 on a CPU.
  /// What it means. `on_reals` is null for logic and bits, and `on_integers` for what only floats have. Both are
  /// null for `select`. A comparison gives 0 or 1.
  double (*on_reals)(double, double) = nullptr;
  i64 (*on_integers)(i64, i64) = nullptr;
};

const OpInfo& info_of(Op op);

inline std::string_view name_of(Op op) { return info_of(op).name; }
inline bool is_comparison(Op op) { return info_of(op).op_class == OpClass::comparison; }
inline bool is_transcendental(Op op) { return info_of(op).op_class == OpClass::transcendental; }
inline bool is_extremum(Op op) { return info_of(op).op_class == OpClass::extremum; }
/// Whether it is written as `name(...)`, and not as an operator.
inline bool is_function_call(Op op) {
  return std::isalpha(name_of(op).at(0)) != 0 && info_of(op).op_class != OpClass::logic;
}
inline double evaluate_real(Op op, double a, double b = 0) { return info_of(op).on_reals(a, b); }

/// `min` for `minimum`, `max` for `maximum`, and any other as it is.
constexpr Op ignoring_nan(Op op) { return op == Op::minimum ? Op::min : op == Op::maximum ? Op::max : op; }

}  // namespace hone
