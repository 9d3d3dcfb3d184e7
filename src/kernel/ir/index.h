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

/// A variable that runs over [0, extent). Carrying the extent lets an index bound and simplify itself.
struct Var {
  VarId id = 0;
  i64 extent = 1;
};

/// Both ends included.
struct Interval {
  i64 low = 0;
  i64 high = 0;
};

/// A quasi-affine integer: a constant plus multiples of variables, floor quotients and remainders.
/// It is always simplified, and its terms are sorted. Arithmetic throws std::overflow_error.
class Index {
 public:
  struct Term {
    enum class Kind : std::uint8_t { variable, quotient, remainder };
    Kind kind = Kind::variable;
    VarId id = 0;
    i64 bound = 1;  ///< A variable's extent, or else the divisor.
    i64 coefficient = 1;
    std::shared_ptr<const Index> dividend;
  };

  Index() = default;
  Index(i64 constant) : constant_(constant) {}
  Index(Var var);

  const std::vector<Term>& terms() const { return terms_; }
  i64 constant() const { return constant_; }
  bool is_constant() const { return terms_.empty(); }
  bool is_affine() const;
  Index without_constant() const;
  Interval bounds() const;

  bool uses(VarId id) const;
  /// How much the value grows when the variable grows by one. Empty if that is not constant.
  std::optional<i64> stride_of(VarId id) const;
  /// Visits each occurrence of a variable.
  void for_each_var(const std::function<void(Var)>& visit) const;
  Index substitute(const std::function<Index(Var)>& replacement) const;
  i64 evaluate(const std::function<i64(VarId)>& value_of) const;
  void append_to(Words& words) const;

  Index& add(const Index& other, i64 factor);
  friend Index operator+(Index a, const Index& b) { return std::move(a.add(b, 1)); }
  friend Index operator-(Index a, const Index& b) { return std::move(a.add(b, -1)); }
  friend Index operator*(const Index& a, i64 factor) { return std::move(Index().add(a, factor)); }
  /// Both round toward minus infinity. The divisor is not 0.
  friend Index operator/(const Index& a, i64 divisor);
  friend Index operator%(const Index& a, i64 divisor);

  friend std::strong_ordering operator<=>(const Index& a, const Index& b);
  friend bool operator==(const Index& a, const Index& b) { return (a <=> b) == 0; }

 private:
  struct Division;
  Division divide(i64 divisor) const;
  static Index of_term(Term::Kind kind, Index dividend, i64 divisor);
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

/// The distinct variables of an index, added to `vars`.
void collect_vars(const Index& index, std::vector<Var>& vars);

/// Visits every combination of values of the variables, the last one moving fastest.
void for_each_point(const std::vector<Var>& vars,
                    const std::function<void(const std::function<i64(VarId)>&)>& visit);

/// The position of an element in a dense row-major array.
Index flatten(const std::vector<Index>& indices, const std::vector<i64>& shape);

/// The conditions for an element to be inside a tensor.
std::vector<Condition> inside(const std::vector<Index>& indices, const std::vector<i64>& shape);

}  // namespace hone
