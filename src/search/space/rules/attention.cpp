// The rules that attention needs beyond those of a GEMM. None looks for attention itself: they find masks, a
// maximum that sums depend on, and a large result that passes from one reduction to another.

#include <ranges>

#include "schedule/masks.h"
#include "schedule/primitives.h"
#include "search/space/rules.h"

namespace hone::rule {
namespace {

/// In a shorter row, the scores stay in the first cache anyway.
constexpr i64 least_rescaled_length = 1024;

bool is_padding(const Schedule& schedule, const Expr& body) {
  const Node& value = *body->args[0];
  return value.kind == Node::Kind::load &&
         body->conditions == inside(value.indices, schedule.stages[value.tensor].lengths);
}

void offer_to_skip(Sampler& sampler, int tensor, const std::vector<Condition>& mask) {
  if (is_worth_skipping(sampler.schedule.stages[tensor], mask) &&
      sampler.choose_whether({Kind::skip_masked, tensor}, 0.97))
    sampler.apply(Step::Kind::skip_masked, tensor);
}

}  // namespace

bool is_worth_skipping(const Stage& stage, const std::vector<Condition>& mask) {
  // Along a shorter axis, a mask's edge passes through most tiles.
  constexpr i64 least_extent = 32;
  constexpr double most_share = 0.85;
  const auto is_diagonal = [&](const Condition& condition) {
    const auto crosses = [&](int axis) {
      return stage.axes[axis].extent >= least_extent && condition.value.uses(axis);
    };
    return std::ranges::count_if(numbers_below(count_of(stage.axes)), crosses) > 1;
  };
  return share_holding(filtered(mask, is_diagonal)) < most_share;
}

void skip_masked(Sampler& sampler) {
  const Schedule& schedule = sampler.schedule;
  const std::vector<int> order = schedule.order();
  const auto has_guard = [&](int tensor) { return has_node(schedule.stages[tensor].body, Node::Kind::guarded); };
  if (order.size() < 2 || std::ranges::none_of(order, has_guard)) return;
  for (const int tensor : order) {
    const std::vector<Condition> mask = own_mask(schedule, tensor);
    if (!mask.empty() && !is_padding(schedule, schedule.stages[tensor].body)) offer_to_skip(sampler, tensor, mask);
  }
  for (const int tensor : std::views::reverse(order)) {
    if (schedule.stages[tensor].body && own_mask(schedule, tensor).empty())
      offer_to_skip(sampler, tensor, mask_of_readers(schedule, tensor));
  }
}

double chained_bytes(const Schedule& schedule, int tensor) {
  double largest = 0;
  std::vector<int> reached = schedule.stages[tensor].reads;
  for (size_t at = 0; at < reached.size() && schedule.stages[tensor].reducer != Reducer::none; ++at) {
    const Stage& stage = schedule.stages[reached[at]];
    if (!stage.body || stage.is_stored_whole || schedule.is_known_ahead_of_time(reached[at])) continue;
    if (stage.reducer != Reducer::none) largest = std::max(largest, points_of(stage, true) * bytes_of(stage.type));
    append_all(reached, filtered(stage.reads, [&](int id) { return !contains(reached, id); }));
  }
  return largest;
}

void row_blocks(Sampler& sampler) {
  const std::vector<int> order = sampler.schedule.order();
  const Stage& last = sampler.schedule.stages[order.back()];
  const double bytes = chained_bytes(sampler.schedule, order.back());
  sampler.prefers_row_blocks = bytes > static_cast<double>(sampler.target.hardware.l1_bytes) &&
                               bytes >= points_of(last, true) * bytes_of(last.type) && sampler.rng.chance(0.8);
}

void rescale(Sampler& sampler) {
  for (const int tensor : sampler.schedule.order()) {
    const Stage& stage = sampler.schedule.stages[tensor];
    if (!stage.body || !is_extremum(stage.reducer)) continue;
    const i64 length = stage.axes.back().usual_length();
    if (length < least_rescaled_length || !can_rescale(sampler.schedule, tensor)) continue;
    // With few rows, only blocks give each thread a share of one pass.
    const double odds = points_of(stage, true) < 4 * sampler.target.threads ? 0.5 : 0.02;
    std::vector<Sampler::Option> options{{0, 1}};
    for (i64 block = least_rescaled_length / 4; 2 * block <= length; block *= 4) options.push_back({block, odds});
    if (const i64 block = sampler.choose({Kind::rescale, tensor}, options); block > 0)
      sampler.apply(Step::Kind::rescale, tensor, {block});
  }
}

}  // namespace hone::rule
