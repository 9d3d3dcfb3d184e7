#include "search/space/mutator.h"

namespace hone {
namespace {

class NeighbourMutator : public CopyableMutator<NeighbourMutator> {
 public:
  explicit NeighbourMutator(Decision::Kind kind) : kind_(kind) {}

  std::optional<Decisions> apply(const Trace& trace, Rng& rng) const override {
    const int chosen = pick_decision(trace, kind_, rng);
    const std::optional<i64> value = chosen < 0 ? std::nullopt : other_value(trace.decisions[chosen], rng, 0.7);
    if (!value) return std::nullopt;
    Decisions decisions = values_of(trace);
    decisions[chosen].value = *value;
    return decisions;
  }

 private:
  Decision::Kind kind_;
};

}  // namespace

std::unique_ptr<Mutator> make_neighbour_mutator(Decision::Kind kind) {
  return std::make_unique<NeighbourMutator>(kind);
}

}  // namespace hone
