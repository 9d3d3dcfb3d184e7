// Bounds an index over all values of the run-time sizes. Each loop variable is first replaced by the end of its
// axis that is worst, which leaves a formula of the sizes alone. That is then evaluated where it can be extreme.

#include <cmath>
#include <map>

#include "kernel/ir/index.h"
#include "support/ranges.h"

namespace hone {
namespace {

using Term = Index::Term;

/// Evaluating an index at so many points takes a few milliseconds.
constexpr double most_evaluated_points = 1e5;

Index extreme_of_atom(const Term& term, bool highest) {
  Index atom = term.atom();
  if (!atom.has_loop_variables()) return atom;
  switch (term.kind) {
    case Term::Kind::variable: return !highest ? Index(0) : term.length ? *term.length - 1 : Index(term.bound - 1);
    case Term::Kind::quotient: return extreme_of(*term.dividend, highest) / term.bound;
    case Term::Kind::remainder: return highest ? term.bound - 1 : 0;
    case Term::Kind::product: break;
  }
  Index product = 1;
  for (const Term& factor : term.dividend->terms()) {
    // Only a factor that is never negative keeps the order of the others' values.
    if (!factor.atom().has_loop_variables() && factor.atom().bounds().low < 0)
      return highest ? atom.bounds().high : atom.bounds().low;
    product = product * extreme_of_atom(factor, highest);
  }
  return product;
}

/// After so many steps of any size, the index has grown by a constant. Infinite if sizes are multiplied.
double period_of(const Index& index) {
  double period = 1;
  for (const Term& term : index.terms()) {
    if (term.kind == Term::Kind::product) return HUGE_VAL;
    if (term.dividend) period *= static_cast<double>(term.bound) * period_of(*term.dividend);
  }
  return period;
}

/// Such an index is extreme within one period of the ends of each range.
Interval evaluated_bounds(const Index& index) {
  const double period = period_of(index);
  std::vector<Var> sizes;
  collect_vars(index, sizes);
  std::vector<Var> tried = sizes;
  double points = 1;
  for (Var& size : tried) {
    const double count = std::min(static_cast<double>(size.extent - size.low), 2 * period);
    size.extent = size.low + static_cast<i64>(count);
    points *= count;
  }
  if (points > most_evaluated_points) return index.bounds();

  Interval range{INT64_MAX, INT64_MIN};
  for_each_point(tried, [&](const auto& value_of) {
    const i64 value = index.evaluate([&](VarId id) {
      const auto at = std::ranges::find(sizes, id, &Var::id) - sizes.begin();
      const bool is_at_the_top = static_cast<double>(value_of(id) - sizes[at].low) >= period;
      return value_of(id) + (is_at_the_top ? sizes[at].extent - tried[at].extent : 0);
    });
    range = {std::min(range.low, value), std::max(range.high, value)};
  });
  return range;
}

/// Whether the index never falls as a size grows.
bool never_falls(const Index& index) {
  return std::ranges::all_of(index.terms(), [](const Term& term) {
    const bool is_monotonic =
        term.kind == Term::Kind::variable || term.kind == Term::Kind::quotient ||
        (term.kind == Term::Kind::product && std::ranges::all_of(term.dividend->terms(), [](const Term& factor) {
           return factor.atom().bounds().low >= 0;
         }));
    return term.coefficient > 0 && is_monotonic && (!term.dividend || never_falls(*term.dividend));
  });
}

Interval bounds_of_sizes(const Index& index) {
  if (period_of(index) == 1 || never_falls(index) || never_falls(index * -1)) return index.bounds();
  // A search asks about the same few formulas for every candidate.
  constexpr size_t most_remembered = 1 << 14;
  thread_local std::map<Words, Interval> remembered;
  Words words;
  index.append_to(words);
  if (const auto known = remembered.find(words); known != remembered.end()) return known->second;
  if (remembered.size() == most_remembered) remembered.clear();
  return remembered[std::move(words)] = evaluated_bounds(index);
}

}  // namespace

Index extreme_of(const Index& index, bool highest) {
  Index sum = index.constant();
  for (const Term& term : index.terms())
    sum.add(extreme_of_atom(term, highest == (term.coefficient > 0)), term.coefficient);
  return sum;
}

Interval bounds_over_range(const Index& index) {
  const Interval rough = index.bounds();
  if (!index.has_sizes()) return rough;
  return {std::max(rough.low, bounds_of_sizes(extreme_of(index, false)).low),
          std::min(rough.high, bounds_of_sizes(extreme_of(index, true)).high)};
}

}  // namespace hone
