#include "search/space/mutator.h"

namespace hone {

std::unique_ptr<Mutator> make_loop_order_mutator() {
  return mutator_from([](const Trace& trace, Rng& rng) -> std::optional<Decisions> {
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
    const i64 direction = all[moved].value <= all[passed].value ? 1 : -1;
    return with_value(trace, moved, all[passed].value + direction * rng.between(1, 2000));
  });
}

}  // namespace hone
