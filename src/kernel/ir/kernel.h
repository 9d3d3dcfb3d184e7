#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "kernel/ir/sizes.h"

namespace hone {

/// A state has no body, and is no argument. It is what a later tensor holds before a statement writes it: a
/// recurrence's earlier steps, or the caller's contents of an output that is updated in place.
enum class Role : std::uint8_t { input, weight, intermediate, output, state };

/// A reduction accumulates in its expression's type, in any order. Workload keys are hashed from these numbers.
enum class Reducer : std::uint8_t { none = 0, sum = 1, prod = 2, min = 3, max = 4, minimum = 5, maximum = 6 };

struct ReducerInfo {
  std::string_view name;
  Op combiner = Op::none;
  double identity = 0;  ///< For an integer type, an infinity stands for that end of its range.
};

constexpr ReducerInfo info_of(Reducer reducer) {
  switch (reducer) {
    case Reducer::none: break;
    case Reducer::sum: return {"sum", Op::add, 0};
    case Reducer::prod: return {"prod", Op::mul, 1};
    case Reducer::min: return {"min", Op::min, HUGE_VAL};
    case Reducer::max: return {"max", Op::max, -HUGE_VAL};
    case Reducer::minimum: return {"minimum", Op::minimum, HUGE_VAL};
    case Reducer::maximum: return {"maximum", Op::maximum, -HUGE_VAL};
  }
  return {};
}

constexpr std::string_view name_of(Reducer reducer) { return info_of(reducer).name; }
constexpr Op combiner_of(Reducer reducer) { return info_of(reducer).combiner; }
inline bool is_extremum(Reducer reducer) { return is_extremum(combiner_of(reducer)); }
inline Expr identity_of(Reducer reducer, Type type) {
  return make_cast(type, make_real(Type::f64, info_of(reducer).identity));
}
constexpr Reducer ignoring_nan(Reducer reducer) {
  return reducer == Reducer::minimum ? Reducer::min : reducer == Reducer::maximum ? Reducer::max : reducer;
}

struct Axis {
  std::string name;
  i64 extent = 1;
  bool reduce = false;
  std::optional<Index> varying_length = {};

  static Axis of_length(std::string name, const Index& length, bool reduce = false);
  Index length() const { return varying_length.value_or(extent); }
  Var variable(VarId id) const { return variable_below(id, extent, varying_length); }
};

/// A dense row-major tensor and, unless it is an input or a weight, how each element is computed.
/// In `body`, variable n is axes[n]: first an axis for each dimension, then the reduced ones.
///
/// If the body is a scatter, the tensor starts as the one that its place reads. Each point of the reduced axes
/// then, in order, combines its value with one element by the reducer, or with none replaces it. A point whose
/// place is outside the tensor does nothing.
struct Tensor {
  std::string name;
  Role role = Role::input;
  Type type = Type::f32;
  std::vector<i64> shape;
  std::vector<Axis> axes;
  Reducer reducer = Reducer::none;
  Expr body;
  bool is_bool = false;  ///< Its `u8` elements are truth values.

  Lengths varying_lengths = {};  ///< Of all dimensions, if any of them varies. `shape` then has their extents.
  int storage = -1;  ///< Of a state, and of what a scatter starts from: the later tensor whose memory it is in.
  /// The tensors of a recurrence are computed together, one position of their first dimension at a time. They
  /// all have the id of its first state here.
  int recurrence = -1;

  Lengths lengths() const { return varying_lengths.empty() ? lengths_of(shape) : varying_lengths; }
  void set_lengths(const Lengths& lengths);
  /// Whether its shape, an axis or its body depends on a run-time size.
  bool varies() const;
  i64 elements() const;
  i64 bytes() const { return checked_mul(elements(), bytes_of(type)); }
  /// How often the body is evaluated.
  double points() const;
};

/// A tensor's id is its position. A body reads only earlier tensors.
struct Kernel {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<RunTimeSize> sizes = {};
  /// For a kernel that `at` has made: the one that it came from, and the values of that one's sizes.
  std::shared_ptr<const Kernel> ranged = {};
  SizeValues anchor = {};

  /// The same kernel with fixed sizes. A schedule of it is one of the whole range, tried at these values.
  Kernel at(const SizeValues& values) const;
  /// A measure of a call's work, which chooses among regimes: the product of the longest stage's varying lengths.
  Index work() const;
  Lengths size_variables() const;
  /// Inputs and weights as declared, then outputs.
  std::vector<int> arguments() const;
  bool has_weights() const;
  /// The state that holds the caller's contents of an output, or -1 if the output is written whole.
  int initial_contents_of(int output) const;
  /// Arithmetic operations as written, a multiply-add being two.
  double flop() const;
  /// A hash of the structure, which names and layout on the page do not affect. Nor does `maximum` in the place of
  /// `max`, or `minimum` in that of `min`, since the same schedules suit both.
  std::string key() const;
  /// Like `key`, but blind to sizes and constants too: kernels of one family can share decisions.
  std::string family() const;
};

/// The one definition of what can be computed before any call: a weight, and whatever is made of such tensors
/// alone. An output is left out, since each call must write it. `is_known` answers for the tensors in `reads`.
bool is_known_ahead_of_time(Role role, const std::vector<int>& reads, const auto& is_known) {
  return role == Role::weight || (role == Role::intermediate && std::ranges::all_of(reads, is_known));
}

}  // namespace hone
