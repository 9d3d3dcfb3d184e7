#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "kernel/ir/index.h"
#include "kernel/ir/type.h"

namespace hone {

/// Integers wrap. Their `div` and `mod` round toward minus infinity, and give 0 for a divisor of 0. A float `mod`
/// has the divisor's sign. A multiplication and an addition may be fused, unless the product is a rounded one.
/// `min` and `max` of a NaN give either operand. The numbers enter workload keys, so new operations go at the end.
enum class Op : std::uint8_t {
  constant,
  index,        ///< indices[0], as an i64.
  load,         ///< tensor[indices]. In bounds wherever the enclosing guards hold.
  accumulator,  ///< In an epilogue, the finished reduction.
  guarded,      ///< args[0] where all conditions hold, and only there is it evaluated; otherwise args[1].
  select,
  cast,
  negate,
  abs,
  sqrt,
  exp,
  log,
  tanh,
  erf,
  sigmoid,
  floor,
  round,
  logical_not,
  add,
  sub,
  mul,
  div,
  mod,
  min,
  max,
  pow,
  less,
  less_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
  tf32,  ///< Rounds an f32 to the precision of tensor cores.
  // Only schedules make these two.
  join,  ///< Narrow values side by side in one i32, the first lowest. See `make_join`.
  dot,   ///< The sum of the products of the parts of two such words.
  /// A load from an input or a weight, some of whose indices are values. See `make_gather`.
  gather,
  // As `min` and `max`, but a NaN in either operand is the result. They are only for floats.
  minimum,
  maximum,
};

struct Node;
using Expr = std::shared_ptr<const Node>;

/// Immutable, and made only by the functions below.
struct Node {
  Op op = Op::constant;
  Type type = Type::f32;
  double real = 0;
  i64 integer = 0;  ///< A constant's value, or the details of a product, a join, a dot or a gather.
  int tensor = -1;
  std::vector<Index> indices;
  std::vector<Condition> conditions;
  std::vector<Expr> args;
  i64 size = 1;  ///< Nodes, counting a shared one each time it is reached.
};

Expr make_real(Type type, double value);
/// Of any type: the value is converted.
Expr make_integer(Type type, i64 value);
Expr make_index(Index index);
Expr make_load(Type type, int tensor, std::vector<Index> indices);
/// Each of `subscripts` is an i64 that is clamped to its dimension. With none that needs it, this is a load.
Expr make_gather(Type type, int tensor, const std::vector<i64>& shape, const std::vector<Expr>& subscripts);
/// One for each dimension of a gather or a load.
std::vector<Expr> subscripts_of(const Node& read);
/// How many elements past `indices`, which are 0 where a value stands, a gather reads.
Expr displacement_of(const Node& gather, const std::vector<i64>& shape);
Expr make_accumulator(Type type);
/// Drops the conditions that always hold, and merges with a guard directly inside that has the same fallback.
Expr make_guarded(std::vector<Condition> conditions, Expr value, Expr fallback);
Expr make_cast(Type type, Expr value);
/// `select`, and every operation after `cast`. The operands' types agree already.
Expr make_op(Op op, std::vector<Expr> args);

/// A product of floats that is rounded to its type, and so is never fused with an addition.
Expr make_rounded_product(Expr left, Expr right);
inline bool is_rounded_product(const Node& node) { return node.op == Op::mul && node.integer != 0; }

constexpr int word_bytes = 4;
using DotTypes = std::array<Type, 2>;
/// Each part is converted to `type`, and has `addend` added.
Expr make_join(Type type, i64 addend, std::vector<Expr> parts);
Expr make_dot(DotTypes types, Expr left, Expr right);
Type join_type(const Node& join);
i64 join_addend(const Node& join);
DotTypes dot_types(const Node& dot);
constexpr Type sum_type_of(Type part) { return is_float(part) ? Type::f32 : Type::i32; }

constexpr bool is_comparison(Op op) { return op >= Op::less && op <= Op::not_equal; }
constexpr bool is_transcendental(Op op) { return (op >= Op::exp && op <= Op::sigmoid) || op == Op::pow; }
constexpr bool keeps_nan(Op op) { return op == Op::minimum || op == Op::maximum; }
constexpr bool is_extremum(Op op) { return op == Op::min || op == Op::max || keeps_nan(op); }
/// `min` for `minimum`, `max` for `maximum`, and any other as it is.
constexpr Op ignoring_nan(Op op) { return op == Op::minimum ? Op::min : op == Op::maximum ? Op::max : op; }
constexpr bool is_read(Op op) { return op == Op::load || op == Op::gather; }
bool is_zero(const Expr& expr);
bool same_constant(const Expr& a, const Expr& b);

/// Visits parents before their children.
void for_each_node(const Expr& expr, const std::function<void(const Node&)>& visit);
/// Visits the indices of loads, index values and guards.
void for_each_index(const Expr& expr, const std::function<void(const Index&)>& visit);
bool uses_var(const Expr& expr, VarId id);

/// Replaces, from the top, each node for which `replacement` gives a value, and does not look inside it.
/// An untouched subtree comes back as the same pointer.
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& replacement);
Expr substitute(const Expr& expr, const std::function<Index(Var)>& replacement);

/// Equal structures give equal words.
void append_to(Words& words, const Expr& expr);
Words words_of(const Expr& expr);

}  // namespace hone
