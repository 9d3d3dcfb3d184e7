#include "search/space/mutator.h"

namespace hone {

std::unique_ptr<Mutator> make_choice_mutator(Decision::Kind kind, std::vector<Decision::Kind> dependent) {
  return mutator_from([kind, dependent = std::move(dependent)](const Trace& trace, Rng& rng) {
    const int chosen = pick_decision(trace, kind, rng);
    auto decisions =
        chosen < 0 ? std::nullopt : with_value(trace, chosen, other_value(trace.decisions[chosen], rng));
    const auto is_dependent = [&](const Decision& other) {
      return other.key.tensor == trace.decisions[chosen].key.tensor && contains(dependent, other.key.kind);
    };
    if (decisions) std::erase_if(*decisions, is_dependent);
    return decisions;
  });
}

}  // namespace hone
