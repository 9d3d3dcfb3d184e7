#include "search/space/mutator.h"

namespace hone {

std::unique_ptr<Mutator> make_register_tile_mutator() {
  return mutator_from([](const Trace& trace, Rng& rng) -> std::optional<Decisions> {
    const int chosen = pick_decision(trace, Decision::Kind::register_tile, rng);
    if (chosen < 0) return std::nullopt;
    const Decision& side = trace.decisions[chosen];
    auto decisions = with_value(trace, chosen, other_value(side, rng, 0.8));
    if (decisions && rng.chance(0.5)) {
      std::erase_if(*decisions, [&](const Decision& other) {
        return other.key.kind == side.key.kind && other.key.tensor == side.key.tensor;
      });
    }
    return decisions;
  });
}

}  // namespace hone
