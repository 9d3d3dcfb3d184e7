#include "search/space/mutator.h"

namespace hone {
namespace {

/// Moves one loop to the other side of another in its band.
class LoopOrderMutator : public CopyableMutator<LoopOrderMutator> {
 public:
  std::optional<Decisions> apply(const Trace& trace, Rng& rng) const override {
    std::vector<std::pair<int, int>> pairs;
    const auto band = [](const Decision& loop) {
      return std::pair(loop.key.tensor, loop.key.slot >= rule::inner_order_slot);
    };
    const Decisions& all = trace.decisions;
    for (int first = 0; first < count_of(all); ++first) {
      if (all[first].key.kind != Decision::Kind::order) continue;
      for (int second = first + 1; second < count_of(all) && all[second].key.kind == Decision::Kind::order;
           ++second) {
        if (band(all[first]) == band(all[second])) pairs.emplace_back(first, second);
      }
    }
    if (pairs.empty()) return std::nullopt;
    auto [moved, passed] = rng.pick(pairs);
    if (rng.chance(0.5)) std::swap(moved, passed);
    Decisions decisions = values_of(trace);
    const i64 direction = all[moved].value <= all[passed].value ? 1 : -1;
    decisions[moved].value = all[passed].value + direction * rng.between(1, 2000);
    return decisions;
  }
};

}  // namespace

std::unique_ptr<Mutator> make_loop_order_mutator() { return std::make_unique<LoopOrderMutator>(); }

}  // namespace hone
