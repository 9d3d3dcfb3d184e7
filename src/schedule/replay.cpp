#include "schedule/loop_tree.h"
#include "schedule/primitives.h"

namespace hone {
namespace {

constexpr size_t most_regimes = 16;

Rejection replay_regime(const Kernel& kernel, const Trace& regime, LoopTree& tree) {
  const auto is_within = [](i64 value, const RunTimeSize& size) {
    return value >= size.range.low && value <= size.range.high;
  };
  if (!std::ranges::equal(regime.anchor, kernel.sizes, is_within)) return Rejection::bad_argument;
  Schedule schedule(kernel, regime.anchor);
  Rejection verdict = apply(schedule, regime.steps);
  if (verdict == Rejection::none) verdict = resolve(schedule, tree);
  tree.work = kernel.work();
  tree.least_work = regime.least_work;
  return verdict;
}

Rejection replay_regimes(const Kernel& kernel, const std::vector<Trace>& regimes, LoopTree& tree) {
  if (kernel.sizes.empty() || regimes.size() > most_regimes) return Rejection::bad_argument;
  if (const Rejection verdict = replay_regime(kernel, regimes[0], tree); verdict != Rejection::none) return verdict;
  for (size_t at = 1; at < regimes.size(); ++at) {
    LoopTree& later = tree.later_regimes.emplace_back();
    if (const Rejection verdict = replay_regime(kernel, regimes[at], later); verdict != Rejection::none)
      return verdict;
    if (later.least_work <= regimes[at - 1].least_work) return Rejection::out_of_order;
    if (later.is_for_gpu() || tree.is_for_gpu()) return Rejection::wrong_target;
    if (later.weights_layout != tree.weights_layout) return Rejection::operand_unavailable;
    tree.intermediate_bytes = std::max(tree.intermediate_bytes, later.intermediate_bytes);
    tree.local_bytes = std::max(tree.local_bytes, later.local_bytes);
  }
  return Rejection::none;
}

}  // namespace

Rejection replay(const Kernel& kernel, const Trace& trace, LoopTree& tree) {
  try {
    if (!trace.regimes.empty()) return replay_regimes(kernel, trace.regimes, tree);
    Schedule schedule(kernel);
    if (const Rejection verdict = apply(schedule, trace.steps); verdict != Rejection::none) return verdict;
    if (kernel.ranged) schedule = fixed_at_anchor(std::move(schedule));
    return resolve(schedule, tree);
  } catch (const std::overflow_error&) {
    return Rejection::overflow;
  }
}

}  // namespace hone
