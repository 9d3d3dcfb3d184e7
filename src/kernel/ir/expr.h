#pragma once

#include <array>
#include <bitset>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "kernel/ir/index.h"
#include "kernel/ir/op.h"
#include "kernel/source.h"

namespace hone {

struct Node;
using Expr = std::shared_ptr<const Node>;

/// A word holds several narrow values side by side in one i32, the first lowest, as dot instructions take them.
constexpr int word_bytes = 4;

// The details that some kinds of node have.
/// A product of floats that is rounded to its type, and so is never fused with an addition.
struct RoundedProduct {};
/// A constant that stands where nothing reads the result, so that any other value would do as well.
struct Unread {};
/// Which subscripts of a gather are values, and so stand in `args`. Its `indices` are 0 there.
using GatheredDimensions = std::bitset<limits::rank>;
/// Each part of a word is converted to `type`, and has `addend` added.
struct WordPacking {
  Type type = Type::i8;
  i64 addend = 0;
};
/// The types of the parts of a dot's two words.
using DotTypes = std::array<Type, 2>;
struct DotDetails {
  DotTypes types;
  i64 largest_product = INT32_MAX;  ///< In size, of two parts.

  /// How many sums of two products fit in 16 bits together. With one, an instruction that saturates there is exact.
  i64 pairs_in_16_bits() const { return INT16_MAX / (2 * std::max<i64>(1, largest_product)); }
};

/// One node of an expression. It is immutable, and made only by the functions below.
struct Node {
  /// The numbers enter workload keys. See `Op`.
  enum class Kind : std::uint8_t {
    constant = 0,     ///< `real` or `integer`, by its type.
    index = 1,        ///< indices[0], as an i64.
    load = 2,         ///< tensor[indices]. It is in bounds wherever the guards around it hold.
    gather = 35,      ///< A load from an input or a weight, some of whose subscripts are values.
    accumulator = 3,  ///< In an epilogue, the finished reduction.
    guarded = 4,      ///< args[0] where all conditions hold, and only there is it evaluated; otherwise args[1].
    cast = 6,         ///< args[0], converted to `type`.
    operation = 255,  ///< `op`, on `args`. Keys take the number of `op`.
    scatter = 46,     ///< A whole body: args[1] goes to the element that the read args[0] names. See `Tensor`.
    // Only schedules make these two.
    word = 33,  ///< `args`, packed into a word.
    dot = 34,   ///< The sum of the products of the parts of two words.
  };

  Kind kind = Kind::constant;
  Op op = Op::none;
  Type type = Type::f32;
  double real = 0;
  i64 integer = 0;
  int tensor = -1;
  std::variant<std::monostate, RoundedProduct, GatheredDimensions, WordPacking, DotDetails, Unread> details;
  std::vector<Index> indices;
  std::vector<Condition> conditions;
  std::vector<Expr> args;
  i64 size = 1;  ///< The number of nodes from here down, counting a shared one each time it is reached.
};

Expr make_real(Type type, double value);
/// Of any type: the value is converted.
Expr make_integer(Type type, i64 value);
Expr make_index(Index index);
/// An i64, which is a constant if the length is one.
Expr make_length(const Index& length);
Expr make_load(Type type, int tensor, std::vector<Index> indices);
/// Each of `subscripts` is an i64 that is clamped to its dimension. With none that needs it, this is a load.
Expr make_gather(Type type, int tensor, const std::vector<Index>& lengths, const std::vector<Expr>& subscripts);
/// One for each dimension of a gather or a load.
std::vector<Expr> subscripts_of(const Node& read);
/// How many elements past `indices`, which are 0 where a value stands, a gather reads.
Expr displacement_of(const Node& gather, const std::vector<Index>& lengths);
/// A condition that holds unless a subscript of the read has to be clamped.
Expr is_within_bounds(const Node& read, const std::vector<Index>& lengths);
Expr make_scatter(Expr place, Expr value);
Expr make_unread(Type type);
Expr make_accumulator(Type type);
/// Drops the conditions that always hold, and merges with a guard directly inside that has the same fallback.
Expr make_guarded(std::vector<Condition> conditions, Expr value, Expr fallback);
Expr make_cast(Type type, Expr value);
/// The operands' types agree already.
Expr make_op(Op op, std::vector<Expr> args);
Expr make_rounded_product(Expr left, Expr right);
Expr make_word(Type type, i64 addend, std::vector<Expr> parts);
Expr make_dot(DotDetails details, Expr left, Expr right);

inline bool is_rounded_product(const Node& node) { return std::holds_alternative<RoundedProduct>(node.details); }
inline bool is_unread(const Node& node) { return std::holds_alternative<Unread>(node.details); }
inline bool is_scatter(const Expr& body) { return body && body->kind == Node::Kind::scatter; }
inline WordPacking packing_of(const Node& word) { return std::get<WordPacking>(word.details); }
inline DotDetails dot_details(const Node& dot) { return std::get<DotDetails>(dot.details); }
inline DotTypes dot_types(const Node& dot) { return dot_details(dot).types; }
constexpr Type sum_type_of(Type part) { return is_float(part) ? Type::f32 : Type::i32; }
inline bool is_read(const Node& node) { return node.kind == Node::Kind::load || node.kind == Node::Kind::gather; }
/// Whether it takes arithmetic, where other nodes only fetch a value or pass one on.
inline bool computes(const Node& node) { return !node.args.empty() && node.kind != Node::Kind::guarded; }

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
Expr map_indices(const Expr& expr, const std::function<Index(const Index&)>& change);
Expr substitute(const Expr& expr, const std::function<Index(Var)>& replacement);

/// The same expression, reading other tensors.
Expr renumber_reads(const Expr& expr, const std::function<int(int)>& number_of);
/// In the order in which they first appear.
std::vector<int> tensors_read(const Expr& expr);

/// The number that stands for a node's kind or operation in keys.
int stable_id(const Node& node);
/// All of a node but its indices, conditions and arguments, in the form that stored keys were hashed from.
std::array<i64, 5> stable_fields(const Node& node);
/// Equal structures give equal words.
void append_to(Words& words, const Expr& expr);
Words words_of(const Expr& expr);

}  // namespace hone
