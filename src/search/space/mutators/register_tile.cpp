#include "search/space/mutator.h"

namespace hone {
namespace {

/// Resizes one side of a register tile, or has the whole tile drawn afresh: good tiles fill the registers, so they
/// mostly differ in two sides at once.
class RegisterTileMutator : public CopyableMutator<RegisterTileMutator> {
 public:
  std::optional<Decisions> apply(const Trace& trace, Rng& rng) const override {
    const int chosen = pick_decision(trace, Decision::Kind::register_tile, rng);
    const std::optional<i64> size = chosen < 0 ? std::nullopt : other_value(trace.decisions[chosen], rng, 0.8);
    if (!size) return std::nullopt;
    Decisions decisions = values_of(trace);
    decisions[chosen].value = *size;
    if (rng.chance(0.5)) {
      const Decision::Key key = decisions[chosen].key;
      std::erase_if(decisions, [&](const Decision& other) {
        return other.key.kind == key.kind && other.key.tensor == key.tensor;
      });
    }
    return decisions;
  }
};

}  // namespace

std::unique_ptr<Mutator> make_register_tile_mutator() { return std::make_unique<RegisterTileMutator>(); }

}  // namespace hone
