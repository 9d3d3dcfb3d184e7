#pragma once

#include <compare>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "support/arithmetic.h"
#include "support/hash.h"

namespace hone {

using VarId = int;

class Index;

/// A variable that runs over [low, extent). Carrying those lets an index bound and simplify itself.
/// One with a negative id is a run-time size, which stays the same during a call. See `sizes.h`.
struct Var {
  VarId id = 0;
  i64 extent = 1;
  i64 low = 0;
  std::shared_ptr<const Index> length = {};  ///< What it also stays below, if that depends on run-time sizes.

  bool is_size() const { return id < 0; }
};

/// Both ends included.
struct Interval {
  i64 low = 0;
  i64 high = 0;
};

/// A quasi-affine integer: a constant plus multiples of variables, floor quotients and remainders.
/// Any of those may also be multiplied by run-time sizes, as in the address `i * S + j`.
/// It is always simplified, and its terms are sorted. Arithmetic throws std::overflow_error.
class Index {
 public:
  struct Term {
    enum class Kind : std::uint8_t { variable, quotient, remainder, product };
    Kind kind = Kind::variable;
    VarId id = 0;
    i64 bound = 1;  ///< A variable's extent, or else the divisor.
    i64 coefficient = 1;
    std::shared_ptr<const Index> dividend;  ///< For a product, its terms are the factors.
    i64 low = 0;                            ///< These two are a variable's.
    std::shared_ptr<const Index> length = {};

    Var var() const { return {id, bound, low, length}; }
    /// The term without its coefficient.
    Index atom() const;
  };

  Index() = default;
  Index(i64 constant) : constant_(constant) {}
  Index(Var var);

  const std::vector<Term>& terms() const { return terms_; }
  i64 constant() const { return constant_; }
  bool is_constant() const { return terms_.empty(); }
  /// Whether no loop variable stands under a division.
  bool is_affine() const;
  bool has_sizes() const;
  bool has_loop_variables() const;
  Index without_constant() const;
  Interval bounds() const;

  bool uses(VarId id) const;
  /// How much the value grows when the variable grows by one. Empty if that is not constant.
  std::optional<i64> stride_of(VarId id) const;
  /// The same, where it may depend on run-time sizes.
  std::optional<Index> slope_of(VarId id) const;
  /// Visits each occurrence of a variable or a size.
  void for_each_var(const std::function<void(Var)>& visit) const;
  /// Sizes stay as they are, unless `sizes_too`.
  Index substitute(const std::function<Index(Var)>& replacement, bool sizes_too = false) const;
  i64 evaluate(const std::function<i64(VarId)>& value_of) const;
  void append_to(Words& words) const;

  Index& add(const Index& other, i64 factor);
  friend Index operator+(Index a, const Index& b) { return std::move(a.add(b, 1)); }
  friend Index operator-(Index a, const Index& b) { return std::move(a.add(b, -1)); }
  friend Index operator*(const Index& a, i64 factor) { return std::move(Index().add(a, factor)); }
  /// One of the two has no loop variables.
  friend Index operator*(const Index& a, const Index& b);
  /// Both round toward minus infinity. The divisor is not 0.
  friend Index operator/(const Index& a, i64 divisor);
  friend Index operator%(const Index& a, i64 divisor);

  friend std::strong_ordering operator<=>(const Index& a, const Index& b);
  friend bool operator==(const Index& a, const Index& b) { return (a <=> b) == 0; }

 private:
  struct Division;
  Division divide(i64 divisor) const;
  static Index of_term(Term::Kind kind, Index dividend, i64 divisor);
  bool has_only_variables() const { return terms_.empty() || terms_.back().kind == Term::Kind::variable; }
  void add_term(const Term& term, i64 coefficient);
  void rejoin_divisions();

  std::vector<Term> terms_;
  i64 constant_ = 0;
};

/// `value >= 0`, or `value == 0`.
struct Condition {
  Index value;
  bool equality = false;

  bool holds_for(i64 evaluated) const { return equality ? evaluated == 0 : evaluated >= 0; }
  /// The answer, if the bounds of the variables settle it.
  std::optional<bool> decided() const;
  friend std::strong_ordering operator<=>(const Condition&, const Condition&) = default;
};

/// `Index::bounds` treats terms as independent. This finds the true range of `i - i / 4`, where that is affordable.
Interval tight_bounds(const Index& index);

/// The highest or lowest value, or one beyond it, that an index takes in a call. It depends on the sizes alone.
Index extreme_of(const Index& index, bool highest);
/// Like `Index::bounds`, but it knows that `S - 1 - i` is not negative if `i` stays below `S`.
Interval bounds_over_range(const Index& index);

/// The distinct variables of an index, added to `vars`.
void collect_vars(const Index& index, std::vector<Var>& vars);

/// Visits every combination of values of the variables, the last one moving fastest.
void for_each_point(const std::vector<Var>& vars,
                    const std::function<void(const std::function<i64(VarId)>&)>& visit);

/// The position of an element in a dense row-major array.
Index flatten(const std::vector<Index>& indices, const std::vector<i64>& shape);
Index flatten(const std::vector<Index>& indices, const std::vector<Index>& lengths);

/// The conditions for an element to be inside a tensor.
std::vector<Condition> inside(const std::vector<Index>& indices, const std::vector<Index>& lengths);

}  // namespace hone
