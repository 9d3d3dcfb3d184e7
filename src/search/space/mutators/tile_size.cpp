#include "search/space/mutator.h"

namespace hone {
namespace {

/// Adds, removes or resizes one cache tile.
class TileSizeMutator : public CopyableMutator<TileSizeMutator> {
 public:
  std::optional<Decisions> apply(const Trace& trace, Rng& rng) const override {
    const int chosen = pick_decision(trace, Decision::Kind::cache_tile, rng);
    if (chosen < 0) return std::nullopt;
    const Decision& tile = trace.decisions[chosen];
    const bool exists = tile.value != 0;
    const std::optional<i64> size = exists && rng.chance(0.25) ? 0 : other_value(tile, rng, exists ? 0.5 : 0);
    if (!size) return std::nullopt;
    Decisions decisions = values_of(trace);
    decisions[chosen].value = *size;
    return decisions;
  }
};

}  // namespace

std::unique_ptr<Mutator> make_tile_size_mutator() { return std::make_unique<TileSizeMutator>(); }

}  // namespace hone
