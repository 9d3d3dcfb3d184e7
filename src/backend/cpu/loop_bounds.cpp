#include "backend/cpu/loop_bounds.h"

namespace hone::codegen {
namespace {

/// Narrows the trips to those in which `value` is not negative, with all inner variables at their best or worst.
Trips narrowed_by(Environment& env, const Nest& nest, int depth, const Index& value, bool at_best, Trips trips) {
  const auto moves_inside = [&](const Index& atom) {
    return std::ranges::any_of(nest.axes, [&](const NestAxis& axis) { return atom.uses(axis.offset.id); }) ||
           std::any_of(nest.loops.begin() + depth, nest.loops.end(),
                       [&](const NestLoop& loop) { return atom.uses(loop.counter.id); });
  };
  i64 slope = 0;
  Index rest = value.constant();
  for (const Index::Term& term : value.terms()) {
    if (!term.dividend && term.id == nest.loops[depth].counter.id) {
      slope = term.coefficient;
    } else if (const Index part = term.atom() * term.coefficient; moves_inside(part)) {
      rest = rest + (at_best ? part.bounds().high : part.bounds().low);
    } else {
      rest = rest + part;
    }
  }
  Builder& b = env.b;
  if (slope > 0) return {b.larger(trips.begin, env.emit(steps_in(rest * -1, slope))), trips.end};
  if (slope < 0) return {trips.begin, b.smaller(trips.end, env.emit(rest / -slope + 1))};
  return {trips.begin, b.CreateSelect(env.emit(Condition{rest}), trips.end, b.index(0))};
}

Trips narrowed(Environment& env, const Nest& nest, int depth, const std::vector<Condition>& conditions,
               bool at_best, Trips trips) {
  for (const auto& [value, equality] : conditions) {
    trips = narrowed_by(env, nest, depth, value, at_best, trips);
    if (equality) trips = narrowed_by(env, nest, depth, value * -1, at_best, trips);
  }
  return trips;
}

}  // namespace

Trips holding_somewhere(Environment& environment, const Nest& nest, int depth,
                        const std::vector<Condition>& conditions, Trips trips) {
  return narrowed(environment, nest, depth, conditions, true, trips);
}

Trips holding_everywhere(Environment& environment, const Nest& nest, int depth,
                         const std::vector<Condition>& conditions, Trips trips) {
  return narrowed(environment, nest, depth, conditions, false, trips);
}

}  // namespace hone::codegen
