#include "search/space/mutator.h"

namespace hone {

std::unique_ptr<Mutator> make_tile_size_mutator() {
  return mutator_from([](const Trace& trace, Rng& rng) -> std::optional<Decisions> {
    const int chosen = pick_decision(trace, Decision::Kind::cache_tile, rng);
    if (chosen < 0) return std::nullopt;
    const Decision& tile = trace.decisions[chosen];
    const bool exists = tile.value != 0;
    return with_value(trace, chosen, exists && rng.chance(0.25) ? 0 : other_value(tile, rng, exists ? 0.5 : 0));
  });
}

}  // namespace hone
