#include "kernel/ir/index.h"
#include "support/ranges.h"

#include <algorithm>
#include <numeric>

namespace hone {
namespace {

using Term = Index::Term;
using Kind = Term::Kind;

/// Orders terms, coefficients aside.
std::strong_ordering compare_atoms(const Term& a, const Term& b) {
  if (auto order = std::tie(a.kind, a.id, a.bound) <=> std::tie(b.kind, b.id, b.bound); order != 0) return order;
  return a.dividend == b.dividend ? std::strong_ordering::equal : *a.dividend <=> *b.dividend;
}

Interval atom_bounds(const Term& term) {
  if (term.kind == Kind::product) {
    Interval product{1, 1};
    for (const Term& factor : term.dividend->terms()) {
      const auto [low, high] = atom_bounds(factor);
      const auto [least, most] = std::minmax({checked_mul(product.low, low), checked_mul(product.low, high),
                                              checked_mul(product.high, low), checked_mul(product.high, high)});
      product = {least, most};
    }
    return product;
  }
  if (term.kind != Kind::quotient) return {term.low, term.bound - 1};
  const Interval dividend = term.dividend->bounds();
  return {floor_div(dividend.low, term.bound), floor_div(dividend.high, term.bound)};
}

std::vector<Term> factors_of(Term term) {
  term.coefficient = 1;
  return term.kind == Kind::product ? term.dividend->terms() : std::vector{term};
}

i64 atom_value(const Term& term, const std::function<i64(VarId)>& value_of) {
  switch (term.kind) {
    case Kind::variable: return value_of(term.id);
    case Kind::quotient: return floor_div(term.dividend->evaluate(value_of), term.bound);
    case Kind::remainder: return floor_mod(term.dividend->evaluate(value_of), term.bound);
    case Kind::product: break;
  }
  return product_of(term.dividend->terms(), [&](const Term& factor) { return atom_value(factor, value_of); });
}

bool has_variable(const Index& index, bool size) {
  return std::ranges::any_of(index.terms(), [&](const Term& term) {
    return term.dividend ? has_variable(*term.dividend, size) : (term.id < 0) == size;
  });
}

}  // namespace

/// value = divisor * whole + rest, where no coefficient of the rest is a multiple of the divisor.
struct Index::Division {
  Index whole;
  Index rest;
};

Index::Index(Var var) {
  if (var.extent - var.low > 1) {
    terms_.push_back({Kind::variable, var.id, var.extent, 1, nullptr, var.low, std::move(var.length)});
  } else {
    constant_ = var.low;
  }
}

Index Term::atom() const {
  Index alone;
  alone.add_term(*this, 1);
  return alone;
}

bool Index::is_affine() const {
  return has_only_variables() || std::ranges::all_of(terms_, [](const Term& term) {
           if (!term.dividend) return true;
           if (term.kind != Kind::product) return !term.dividend->has_loop_variables();
           return std::ranges::all_of(term.dividend->terms_, &Index::is_affine, &Term::atom);
         });
}

bool Index::has_sizes() const { return has_variable(*this, true); }
bool Index::has_loop_variables() const { return has_variable(*this, false); }

Index Index::without_constant() const {
  Index result = *this;
  result.constant_ = 0;
  return result;
}

Interval Index::bounds() const {
  Interval sum{constant_, constant_};
  for (const Term& term : terms_) {
    const Interval atom = atom_bounds(term);
    const i64 first = checked_mul(atom.low, term.coefficient);
    const i64 last = checked_mul(atom.high, term.coefficient);
    sum = {checked_add(sum.low, std::min(first, last)), checked_add(sum.high, std::max(first, last))};
  }
  return sum;
}

bool Index::uses(VarId id) const {
  return std::ranges::any_of(terms_, [&](const Term& t) { return t.dividend ? t.dividend->uses(id) : t.id == id; });
}

std::optional<i64> Index::stride_of(VarId id) const {
  i64 stride = 0;
  for (const Term& term : terms_) {
    if (term.dividend && term.dividend->uses(id)) return std::nullopt;
    if (!term.dividend && term.id == id) stride = term.coefficient;
  }
  return stride;
}

std::optional<Index> Index::slope_of(VarId id) const {
  Index slope;
  for (const Term& term : terms_) {
    if (term.dividend ? !term.dividend->uses(id) : term.id != id) continue;
    Index others = term.coefficient;
    for (const Term& factor : factors_of(term)) {
      if (factor.dividend && factor.dividend->uses(id)) return std::nullopt;
      if (factor.dividend || factor.id != id) others = others * factor.atom();
    }
    slope.add(others, 1);
  }
  return slope;
}

void Index::for_each_var(const std::function<void(Var)>& visit) const {
  for (const Term& term : terms_) {
    if (term.dividend) {
      term.dividend->for_each_var(visit);
    } else {
      visit(term.var());
    }
  }
}

Index Index::substitute(const std::function<Index(Var)>& replacement, bool sizes_too) const {
  Index result(constant_);
  for (const Term& term : terms_) {
    if (term.kind == Kind::variable) {
      result.add(term.id < 0 && !sizes_too ? term.atom() : replacement(term.var()), term.coefficient);
    } else if (term.kind == Kind::product) {
      Index product = 1;
      for (const Term& factor : term.dividend->terms_)
        product = product * factor.atom().substitute(replacement, sizes_too);
      result.add(product, term.coefficient);
    } else {
      const Index dividend = term.dividend->substitute(replacement, sizes_too);
      result.add(term.kind == Kind::quotient ? dividend / term.bound : dividend % term.bound, term.coefficient);
    }
  }
  return result;
}

i64 Index::evaluate(const std::function<i64(VarId)>& value_of) const {
  i64 sum = constant_;
  for (const Term& term : terms_) sum += term.coefficient * atom_value(term, value_of);
  return sum;
}

void Index::append_to(Words& words) const {
  words.insert(words.end(), {constant_, count_of(terms_)});
  for (const Term& term : terms_) {
    words.insert(words.end(), {static_cast<i64>(term.kind), term.id, term.bound, term.coefficient});
    if (term.dividend) term.dividend->append_to(words);
    if (term.id < 0) words.push_back(term.low);
  }
}

void Index::add_term(const Term& term, i64 coefficient) {
  if (coefficient == 0) return;
  auto place = std::ranges::find_if(terms_, [&](const Term& t) { return compare_atoms(t, term) >= 0; });
  if (place == terms_.end() || compare_atoms(*place, term) != 0) {
    terms_.insert(place, term)->coefficient = coefficient;
  } else {
    place->coefficient = checked_add(place->coefficient, coefficient);
    if (place->coefficient == 0) terms_.erase(place);
  }
}

Index& Index::add(const Index& other, i64 factor) {
  constant_ = checked_add(constant_, checked_mul(other.constant_, factor));
  terms_.reserve(terms_.size() + other.terms_.size());
  for (const Term& term : other.terms_) add_term(term, checked_mul(term.coefficient, factor));
  if (!other.has_only_variables()) rejoin_divisions();
  return *this;
}

// n * (x / n) + x % n is x. This keeps the address of a retiled or reshaped access affine.
void Index::rejoin_divisions() {
  for (const Term& remainder : terms_) {
    if (remainder.kind != Kind::remainder) continue;
    const Index quotient = *remainder.dividend / remainder.bound;
    if (quotient.terms_.size() != 1 || quotient.terms_[0].coefficient != 1) continue;
    const i64 wanted = checked_mul(remainder.coefficient, remainder.bound);
    const bool present = std::ranges::any_of(terms_, [&](const Term& t) {
      return t.coefficient == wanted && compare_atoms(t, quotient.terms_[0]) == 0;
    });
    if (!present) continue;
    const Term removed = remainder;
    add_term(removed, -removed.coefficient);
    add_term(quotient.terms_[0], -wanted);
    constant_ = checked_add(constant_, checked_mul(quotient.constant_, -wanted));
    add(*removed.dividend, removed.coefficient);
    if (!has_only_variables()) rejoin_divisions();
    return;
  }
}

Index::Division Index::divide(i64 divisor) const {
  Division parts{floor_div(constant_, divisor), floor_mod(constant_, divisor)};
  for (const Term& term : terms_) {
    if (term.coefficient % divisor == 0) {
      parts.whole.add_term(term, term.coefficient / divisor);
    } else {
      parts.rest.add_term(term, term.coefficient);
    }
  }
  return parts;
}

Index Index::of_term(Kind kind, Index dividend, i64 divisor) {
  Index result;
  result.terms_.push_back({kind, 0, divisor, 1, std::make_shared<const Index>(std::move(dividend))});
  return result;
}

Index operator*(const Index& a, const Index& b) {
  Index product = a * b.constant_ + b.without_constant() * a.constant_;
  for (const Term& left : a.terms_) {
    for (const Term& right : b.terms_) {
      Index factors;
      factors.terms_ = factors_of(left);
      append_all(factors.terms_, factors_of(right));
      std::ranges::sort(factors.terms_, [](const Term& x, const Term& y) { return compare_atoms(x, y) < 0; });
      product.add(Index::of_term(Kind::product, std::move(factors), 1),
                  checked_mul(left.coefficient, right.coefficient));
    }
  }
  return product;
}

Index operator/(const Index& a, i64 divisor) {
  if (divisor < 0) return (a * -1) / checked_mul(divisor, -1);
  auto [whole, rest] = a.divide(divisor);
  const Interval range = rest.bounds();
  if (floor_div(range.low, divisor) == floor_div(range.high, divisor)) return whole + floor_div(range.low, divisor);
  // (x / m + k) / n is (x + k * m) / (m * n).
  if (const Term& only = rest.terms_[0];
      rest.terms_.size() == 1 && only.kind == Kind::quotient && only.coefficient == 1) {
    return whole + (*only.dividend + checked_mul(rest.constant_, only.bound)) / checked_mul(only.bound, divisor);
  }
  // (g * x + r) / (g * n) is x / n while r stays in [0, g): a tile inside one group has one quotient.
  for (const Term& term : rest.terms_) {
    const i64 common = std::gcd(term.coefficient % divisor, divisor);
    if (common == 1) continue;
    const Index::Division inner = rest.divide(common);
    const Interval small = inner.rest.bounds();
    if (small.low >= 0 && small.high < common) return whole + inner.whole / (divisor / common);
  }
  return whole + Index::of_term(Kind::quotient, std::move(rest), divisor);
}

Index operator%(const Index& a, i64 divisor) {
  if (divisor < 0) return ((a * -1) % checked_mul(divisor, -1)) * -1;
  Index rest = a.divide(divisor).rest;
  const Interval range = rest.bounds();
  const i64 quotient = floor_div(range.low, divisor);
  if (quotient == floor_div(range.high, divisor)) return rest - checked_mul(quotient, divisor);
  for (const Term& term : rest.terms_) {
    const i64 common = std::gcd(term.coefficient % divisor, divisor);
    if (common == 1) continue;
    const Index::Division inner = rest.divide(common);
    const Interval small = inner.rest.bounds();
    if (small.low >= 0 && small.high < common) return (inner.whole % (divisor / common)) * common + inner.rest;
  }
  return Index::of_term(Kind::remainder, std::move(rest), divisor);
}

std::strong_ordering operator<=>(const Index& a, const Index& b) {
  if (auto order = a.terms_.size() <=> b.terms_.size(); order != 0) return order;
  for (size_t i = 0; i < a.terms_.size(); ++i) {
    if (auto order = compare_atoms(a.terms_[i], b.terms_[i]); order != 0) return order;
    if (auto order = a.terms_[i].coefficient <=> b.terms_[i].coefficient; order != 0) return order;
  }
  return a.constant_ <=> b.constant_;
}

std::optional<bool> Condition::decided() const {
  const Interval range = bounds_over_range(value);
  if (range.high < 0 || (equality && range.low > 0)) return false;
  if (range.low >= 0 && (!equality || range.high == 0)) return true;
  return std::nullopt;
}

void collect_vars(const Index& index, std::vector<Var>& vars) {
  index.for_each_var([&](const Var& var) {
    if (std::ranges::find(vars, var.id, &Var::id) == vars.end()) vars.push_back(var);
  });
}

void for_each_point(const std::vector<Var>& vars,
                    const std::function<void(const std::function<i64(VarId)>&)>& visit) {
  std::vector<i64> values = mapped(vars, &Var::low);
  const std::function<i64(VarId)> value_of = [&](VarId id) {
    const auto found = std::ranges::find(vars, id, &Var::id);
    return found == vars.end() ? 0 : values[found - vars.begin()];
  };
  for (int moved = 0; moved >= 0;) {
    visit(value_of);
    for (moved = count_of(vars) - 1; moved >= 0 && ++values[moved] == vars[moved].extent; --moved)
      values[moved] = vars[moved].low;
  }
}

Interval tight_bounds(const Index& index) {
  if (index.is_affine()) return index.bounds();
  std::vector<Var> vars;
  collect_vars(index, vars);
  double points = 1;
  for (const Var& var : vars) points *= static_cast<double>(var.extent - var.low);
  if (points > 1e5) return index.bounds();
  Interval range{INT64_MAX, INT64_MIN};
  for_each_point(vars, [&](const auto& value_of) {
    const i64 value = index.evaluate(value_of);
    range = {std::min(range.low, value), std::max(range.high, value)};
  });
  return range;
}

Index flatten(const std::vector<Index>& indices, const std::vector<i64>& shape) {
  Index position;
  i64 stride = 1;
  for (int dim = count_of(indices) - 1; dim >= 0; --dim) {
    position.add(indices[dim], stride);
    stride = checked_mul(stride, shape[dim]);
  }
  return position;
}

Index flatten(const std::vector<Index>& indices, const std::vector<Index>& lengths) {
  if (std::ranges::all_of(lengths, &Index::is_constant)) return flatten(indices, mapped(lengths, &Index::constant));
  // In this order, a quotient meets its remainder before either is multiplied by a size.
  Index position;
  for (size_t dim = 0; dim < indices.size(); ++dim) position = position * lengths[dim] + indices[dim];
  return position;
}

std::vector<Condition> inside(const std::vector<Index>& indices, const std::vector<Index>& lengths) {
  std::vector<Condition> conditions;
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    for (Index room : {indices[dim], lengths[dim] - 1 - indices[dim]}) {
      if (bounds_over_range(room).low < 0) conditions.push_back({std::move(room)});
    }
  }
  return conditions;
}

}  // namespace hone
