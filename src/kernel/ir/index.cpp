#include "kernel/ir/index.h"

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
  if (term.kind != Kind::quotient) return {0, term.bound - 1};
  const Interval dividend = term.dividend->bounds();
  return {floor_div(dividend.low, term.bound), floor_div(dividend.high, term.bound)};
}

}  // namespace

/// value = divisor * whole + rest, where no coefficient of the rest is a multiple of the divisor.
struct Index::Division {
  Index whole;
  Index rest;
};

Index::Index(Var var) {
  if (var.extent > 1) terms_.push_back({Kind::variable, var.id, var.extent, 1, nullptr});
}

bool Index::is_affine() const { return terms_.empty() || terms_.back().kind == Kind::variable; }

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

void Index::for_each_var(const std::function<void(Var)>& visit) const {
  for (const Term& term : terms_) {
    if (term.dividend) {
      term.dividend->for_each_var(visit);
    } else {
      visit({term.id, term.bound});
    }
  }
}

Index Index::substitute(const std::function<Index(Var)>& replacement) const {
  Index result(constant_);
  for (const Term& term : terms_) {
    if (term.kind == Kind::variable) {
      result.add(replacement({term.id, term.bound}), term.coefficient);
    } else {
      const Index dividend = term.dividend->substitute(replacement);
      result.add(term.kind == Kind::quotient ? dividend / term.bound : dividend % term.bound, term.coefficient);
    }
  }
  return result;
}

i64 Index::evaluate(const std::function<i64(VarId)>& value_of) const {
  i64 sum = constant_;
  for (const Term& term : terms_) {
    switch (term.kind) {
      case Kind::variable: sum += term.coefficient * value_of(term.id); break;
      case Kind::quotient:
        sum += term.coefficient * floor_div(term.dividend->evaluate(value_of), term.bound);
        break;
      case Kind::remainder:
        sum += term.coefficient * floor_mod(term.dividend->evaluate(value_of), term.bound);
        break;
    }
  }
  return sum;
}

void Index::append_to(Words& words) const {
  words.insert(words.end(), {constant_, count_of(terms_)});
  for (const Term& term : terms_) {
    words.insert(words.end(), {static_cast<i64>(term.kind), term.id, term.bound, term.coefficient});
    if (term.dividend) term.dividend->append_to(words);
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
  if (!other.is_affine()) rejoin_divisions();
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
    if (!is_affine()) rejoin_divisions();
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
  const Interval range = value.bounds();
  if (range.high < 0 || (equality && range.low > 0)) return false;
  if (range.low >= 0 && (!equality || range.high == 0)) return true;
  return std::nullopt;
}

void collect_vars(const Index& index, std::vector<Var>& vars) {
  index.for_each_var([&](Var var) {
    if (std::ranges::find(vars, var.id, &Var::id) == vars.end()) vars.push_back(var);
  });
}

void for_each_point(const std::vector<Var>& vars,
                    const std::function<void(const std::function<i64(VarId)>&)>& visit) {
  std::vector<i64> values(vars.size());
  const std::function<i64(VarId)> value_of = [&](VarId id) {
    const auto found = std::ranges::find(vars, id, &Var::id);
    return found == vars.end() ? 0 : values[found - vars.begin()];
  };
  for (int moved = 0; moved >= 0;) {
    visit(value_of);
    for (moved = count_of(vars) - 1; moved >= 0 && ++values[moved] == vars[moved].extent; --moved)
      values[moved] = 0;
  }
}

Interval tight_bounds(const Index& index) {
  if (index.is_affine()) return index.bounds();
  std::vector<Var> vars;
  collect_vars(index, vars);
  double points = 1;
  for (const Var& var : vars) points *= static_cast<double>(var.extent);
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

std::vector<Condition> inside(const std::vector<Index>& indices, const std::vector<i64>& shape) {
  std::vector<Condition> conditions;
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    const Interval range = indices[dim].bounds();
    if (range.low < 0) conditions.push_back({indices[dim]});
    if (range.high >= shape[dim]) conditions.push_back({shape[dim] - 1 - indices[dim]});
  }
  return conditions;
}

}  // namespace hone
