#include "search/space/rules.h"

namespace hone::rule {
namespace {

/// Slots of `pack` decisions from here up say whether an operand is prefetched.
constexpr int prefetch_slot = 1000;

/// A producer has to be computed before it is packed.
bool precedes_packs(const Schedule& schedule, int tensor, int parent, int depth) {
  for (const int id : schedule.consumers_of(tensor)) {
    const Stage& consumer = schedule.stages[id];
    for (const Pack& packed : consumer.packs) {
      const bool too_early = packed.depth == hoisted_depth || (id == parent && packed.depth < depth);
      if (too_early && load_of(operands_of(consumer.body)[packed.operand]).tensor == tensor) return false;
    }
  }
  return true;
}

/// The depths just outside a loop that reads the operand again, innermost first. A copy anywhere else is either
/// larger, or made more often, for no more reuse.
std::vector<int> reuse_depths(const Stage& stage, const Expr& operand) {
  std::vector<int> depths;
  const auto moves = [&](int depth) { return uses_var(operand, stage.loops[depth].axis); };
  for (int depth = stage.accumulate_depth() - 1; depth >= 0; --depth) {
    if (!moves(depth) && (depth == 0 || moves(depth - 1))) depths.push_back(depth);
  }
  return depths;
}

/// Whether the stage's region moves along an axis that the operand does not depend on.
bool leaves_parents_loop(const Stage& stage, const Expr& operand) {
  return std::ranges::any_of(numbers_below(count_of(stage.axes)), [&](int axis) {
    return stage.axes[axis].origin.has_loop_variables() && !uses_var(operand, axis);
  });
}

/// Of an input with fewer, the prefetches would nearly all lie past the end.
bool has_many_rows(const Stage& source) {
  constexpr i64 least_rows = 256;
  return source.role == Role::input && source.shape.size() > 1 && source.shape[0] >= least_rows;
}

/// Relative to not packing. It matters most where a vector load would otherwise be strided.
double odds_of_packing(const Sampler& sampler, const Stage& stage, const Node& load) {
  if (stage.vector_axis < 0) return 0.1;
  const std::optional<i64> stride = sampler.schedule.address_of(load).stride_of(stage.vector_axis);
  if (stride == 0) return 0.1;
  return stride == 1 ? 1.2 : 20;
}

}  // namespace

void compute_location(Sampler& sampler, Draft& draft) {
  const Schedule& schedule = sampler.schedule;
  const Stage& stage = schedule.stages[draft.tensor];
  if (stage.role != Role::intermediate || stage.is_stored_whole || schedule.is_known_ahead_of_time(draft.tensor))
    return;
  constexpr i64 per_parent = 1000;
  constexpr double row_block_odds = 100;
  std::vector<Sampler::Option> options{{0, 1}};
  const int consumer = schedule.consumers_of(draft.tensor).front();
  for (int parent = consumer; parent >= 0; parent = schedule.stages[parent].parent) {
    for (int depth = 1; depth <= schedule.stages[parent].accumulate_depth(); ++depth) {
      if (can_compute_at(schedule, draft.tensor, parent, depth) &&
          precedes_packs(schedule, draft.tensor, parent, depth)) {
        options.push_back(
            {parent * per_parent + depth, sampler.row_block == std::pair(parent, depth) ? row_block_odds : 1});
      }
    }
  }
  const i64 place = sampler.choose({Kind::location, draft.tensor}, options);
  if (place > 0) sampler.apply(Step::Kind::compute_at, draft.tensor, {place / per_parent, place % per_parent});
}

void pack(Sampler& sampler, Draft& draft) {
  const Stage& stage = sampler.schedule.stages[draft.tensor];
  if (sampler.schedule.is_known_ahead_of_time(draft.tensor)) return;
  const std::vector<Expr> operands = operands_of(stage.body);
  for (int position = 0; position < count_of(operands); ++position) {
    const Expr& operand = operands[position];
    const Node& load = load_of(operand);
    const bool has_ranges = !sampler.schedule.sizes.empty();
    const bool is_weight = has_ranges ? sampler.schedule.packs_in_panels(draft.tensor, operand)
                                      : sampler.schedule.is_known_ahead_of_time(load.tensor);
    bool reused = false;
    bool can_hoist = true;
    bool moves = false;
    for (int axis = 0; axis < count_of(stage.axes); ++axis) {
      const bool used = uses_var(operand, axis);
      reused = reused || (!used && (stage.axes[axis].extent > 1 || !stage.axes[axis].origin.is_constant()));
      moves = moves || (used && stage.axes[axis].extent > 1);
      can_hoist = can_hoist && (!used || stage.axes[axis].origin.is_constant());
    }
    // A copy that a block of rows does not depend on can stay outside the loop over those.
    const bool can_leave_block =
        !can_hoist && sampler.schedule.stages[load.tensor].body == nullptr && leaves_parents_loop(stage, operand);
    if ((!reused && !is_weight) || !moves) continue;

    // 0 leaves the operand alone, and n copies it at the nth place from the inside.
    const std::vector<int> depths = reuse_depths(stage, operand);
    const double odds = odds_of_packing(sampler, stage, load);
    std::vector<Sampler::Option> options{{0, 1}};
    // The whole of an operand that is computed in blocks is never there to be copied.
    const bool comes_in_blocks =
        sampler.prefers_row_blocks && sampler.schedule.stages[load.tensor].body && !is_weight;
    if (can_hoist)
      options.push_back({hoisted_depth, is_weight ? 20 * odds : comes_in_blocks ? odds / 400 : odds / 4});
    if (can_leave_block) options.push_back({hoisted_depth, 10 * odds});
    for (int nth = 1; nth <= count_of(depths); ++nth) options.push_back({nth, odds / count_of(depths)});
    // The regimes of a range share their weights, so how those are stored is no matter of choice.
    if (has_ranges && is_weight) options = {{can_hoist && stage.reducer != Reducer::none ? hoisted_depth : 0, 1}};
    const i64 choice = sampler.choose({Kind::pack, draft.tensor, position}, options);
    if (choice != 0)
      sampler.apply(Step::Kind::pack, draft.tensor, {position, choice > 0 ? depths[choice - 1] : choice});
    const Stage& source = sampler.schedule.stages[load.tensor];
    const bool is_cold = choice == hoisted_depth ? is_weight && sampler.target.cold_weights
                                                 : sampler.target.cold_inputs && has_many_rows(source);
    if (is_cold && stage.reducer != Reducer::none &&
        sampler.choose_whether({Kind::pack, draft.tensor, prefetch_slot + position}, 0.9)) {
      sampler.apply(Step::Kind::prefetch, draft.tensor, {position});
    }
  }
}

void cache_write(Sampler& sampler, Draft& draft) {
  if (!sampler.schedule.stages[draft.tensor].has_partial_results()) return;
  if (sampler.choose_whether({Kind::cache_write, draft.tensor}))
    sampler.apply(Step::Kind::cache_write, draft.tensor);
}

}  // namespace hone::rule
