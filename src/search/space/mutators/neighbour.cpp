#include "search/space/mutator.h"

namespace hone {

std::unique_ptr<Mutator> make_neighbour_mutator(Decision::Kind kind) {
  return mutator_from([kind](const Trace& trace, Rng& rng) {
    const int chosen = pick_decision(trace, kind, rng);
    return chosen < 0 ? std::nullopt : with_value(trace, chosen, other_value(trace.decisions[chosen], rng, 0.7));
  });
}

}  // namespace hone
