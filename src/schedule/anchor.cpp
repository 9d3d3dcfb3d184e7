// A kernel with run-time sizes is searched at a few values of them, its anchors. Each candidate is a schedule of
// the whole range, but is costed and timed as the loops that it has at its anchor. Those are ordinary fixed ones,
// which build in a fraction of the time, and which cost models and plug-ins understand.

#include <map>
#include "schedule/gemm.h"
#include "schedule/schedule.h"

namespace hone {
namespace {

class Fixer {
 public:
  explicit Fixer(Schedule& schedule) : schedule_(schedule), depths_(schedule.stages.size()) {}

  void run() {
    for (Stage& stage : schedule_.stages) {
      stage.shape = mapped(stage.lengths, [&](const Index& length) { return value_at(length, schedule_.anchor); });
      stage.lengths = lengths_of(stage.shape);
    }
    // The origins of a stage's axes are made of the counters of stages after it.
    const std::vector<int> order = schedule_.order();
    for (auto tensor = order.rbegin(); tensor != order.rend(); ++tensor) {
      fix_expressions(schedule_.stages[*tensor]);
      fix_loops(*tensor);
    }
  }

 private:
  void fix_expressions(Stage& stage) const {
    const SizeValues& anchor = schedule_.anchor;
    const std::vector<Expr> before = stage.packs.empty() ? std::vector<Expr>() : operands_of(stage.body);
    stage.body = at_sizes(stage.body, anchor);
    // Operands may have become one, or be guarded away.
    const std::vector<Expr> after = operands_of(stage.body);
    for (Pack pack : std::exchange(stage.packs, {})) {
      const auto found =
          std::ranges::find_if(after, std::bind_front(same_operand, at_sizes(before[pack.operand], anchor)));
      pack.operand = static_cast<int>(found - after.begin());
      if (found != after.end() && std::ranges::count(stage.packs, pack.operand, &Pack::operand) == 0)
        stage.packs.push_back(pack);
    }
    stage.epilogue = at_sizes(stage.epilogue, anchor);
    stage.steps = at_sizes(stage.steps, anchor);
    for (Index& index : stage.element) index = at_sizes(index, anchor);
    for (StageAxis& axis : stage.axes) {
      axis.origin = at_sizes(axis.origin, anchor).substitute([&](const Var& var) { return counters_.at(var.id); });
      if (axis.varying_length && axis.origin.is_constant())
        axis.extent = std::clamp<i64>(axis.length_at_anchor - axis.origin.constant(), 1, axis.extent);
      axis.varying_length.reset();
    }
    if (auto* tiled = std::get_if<TiledGemm>(&stage.mapping)) tiled->gemm = gemm_at_sizes(*tiled->gemm, anchor);
    if (auto* attention = std::get_if<TiledAttention>(&stage.mapping)) {
      for (TiledGemm* tiled : {&attention->scores, &attention->mix})
        tiled->gemm = gemm_at_sizes(*tiled->gemm, anchor);
    }
  }

  /// Drops the loops that have one trip here.
  void fix_loops(int tensor) {
    Stage& stage = schedule_.stages[tensor];
    // Without this one, the reduction loops on its two sides would become one band, with nothing placed inside it.
    const int needed = stage.has_partial_results() ? stage.accumulate_depth() - 1 : -1;
    std::vector<int>& depths = depths_[tensor] = {0};
    for (int at = 0; Loop loop : std::exchange(stage.loops, {})) {
      loop.trips = std::min(loop.trips, ceil_div(stage.axes[loop.axis].extent, loop.step));
      counters_[counter_id(tensor, at)] = Var{counter_id(tensor, count_of(stage.loops)), loop.trips};
      if (at++ == needed || loop.trips > 1) stage.loops.push_back(loop);
      depths.push_back(count_of(stage.loops));
    }
    if (std::ranges::none_of(stage.loops, &Loop::parallel)) stage.chunks_per_thread = 0;
    for (Pack& pack : stage.packs) {
      if (pack.depth != hoisted_depth) pack.depth = depths[pack.depth];
    }
    if (stage.parent >= 0) stage.depth = depths_[stage.parent][stage.depth];
  }

  Schedule& schedule_;
  std::map<VarId, Index> counters_;       ///< What each has become.
  std::vector<std::vector<int>> depths_;  ///< Likewise, for each depth of each stage.
};

}  // namespace

Schedule fixed_at_anchor(Schedule schedule) {
  // What depends on a size must not be done ahead of time here, and so seem to be free.
  for (const int tensor : schedule.order()) {
    Stage& stage = schedule.stages[tensor];
    stage.is_for_each_call = stage.is_for_each_call || stage.varies();
    for (Pack& pack : stage.packs)
      pack.is_for_each_call = !schedule.packs_in_panels(tensor, operands_of(stage.body)[pack.operand]);
  }
  Fixer(schedule).run();
  schedule.sizes.clear();
  return schedule;
}

}  // namespace hone
