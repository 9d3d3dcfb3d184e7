#include "schedule/balance.h"
#include "schedule/masks.h"
#include "search/space/rules.h"

namespace hone::rule {
namespace {

/// 0 for no tile, and then multiples of `unit` that split the extent about evenly or are near powers of two.
std::vector<i64> tile_sizes(i64 extent, i64 unit, i64 fewest_units) {
  const i64 units = ceil_div(extent, unit);
  std::vector<i64> sizes{0};
  const auto offer = [&](i64 count) {
    if (count >= fewest_units && count < units) sizes.push_back(count * unit);
  };
  for (i64 power = 1; power < units; power *= 2) {
    for (const i64 count : {power, 3 * power, ceil_div(units, 2 * power), ceil_div(units, 3 * power)}) offer(count);
  }
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  return sizes;
}

/// The spatial axes along which a stage reads its computed operands, down to the first that it has to cut so that a
/// block of the largest stays in the second cache. Gives that one's tile size too, or 0 to leave it uncut.
std::pair<std::vector<int>, i64> row_block_of(Sampler& sampler, const Draft& draft) {
  // Each block reads the other operands anew, which this many rows amortise.
  constexpr double least_rows = 36;
  const Schedule& schedule = sampler.schedule;
  const Stage& stage = schedule.stages[draft.tensor];
  const double room = static_cast<double>(sampler.target.hardware.l2_bytes >> sampler.rng.between(1, 3));
  const auto is_read_along = [&](int axis) {
    return !stage.axes[axis].reduce && std::ranges::any_of(loads_in(stage.body), [&](const Node* load) {
      return schedule.stages[load->tensor].body && schedule.address_of(*load).uses(axis);
    });
  };
  std::vector<int> rows = filtered(numbers_below(count_of(stage.axes)), is_read_along);
  // An axis that every operand depends on is a batch, and goes outside.
  std::ranges::stable_partition(rows, [&](int axis) {
    return std::ranges::all_of(loads_in(stage.body),
                               [&](const Node* load) { return schedule.address_of(*load).uses(axis); });
  });
  double bytes = chained_bytes(schedule, draft.tensor);
  for (size_t at = 0; at < rows.size(); ++at) {
    bytes /= static_cast<double>(stage.axes[rows[at]].usual_length());
    const bool is_last = at + 1 == rows.size();
    if (bytes > room && !is_last) continue;
    rows.resize(at + 1);
    const i64 size = is_last ? static_cast<i64>(std::max(least_rows, room / bytes)) : 0;
    if (size >= stage.axes[rows[at]].usual_length() && at > 0) rows.pop_back();
    return {rows, size < stage.axes[rows.back()].usual_length() && rows.size() > at ? size : 0};
  }
  return {};
}

}  // namespace

void cache_tile(Sampler& sampler, Draft& draft) {
  const Stage& stage = sampler.schedule.stages[draft.tensor];
  i64 block_rows = 0;
  if (sampler.prefers_row_blocks && stage.parent < 0)
    std::tie(draft.block_axes, block_rows) = row_block_of(sampler, draft);
  for (int axis = 0; axis < count_of(stage.axes); ++axis) {
    const i64 extent = stage.axes[axis].usual_length();
    const bool reduce = stage.axes[axis].reduce;
    if (stage.axes[axis].is_within_dot) continue;
    std::vector<i64> sizes{draft.register_tile[axis]};
    double probability = stage.reducer == Reducer::none ? 0.1 : (extent >= 128 ? 0.4 : 0.12);
    for (int level = 0; level < (reduce ? 1 : 2); ++level, probability /= 3) {
      // For a reduction, a tile of one unit is useful too: it lets the whole loop move outside the spatial ones.
      std::vector<i64> options = tile_sizes(extent, sizes.front(), reduce ? 1 : 2);
      i64 preferred = sampler.rng.chance(probability) ? sampler.rng.pick(options) : 0;
      if (contains(draft.block_axes, axis))
        preferred = level == 0 && axis == draft.block_axes.back() ? block_rows : 0;
      const i64 size =
          sampler.choose_size({Kind::cache_tile, draft.tensor, 2 * axis + level}, std::move(options), preferred);
      if (size == 0) break;
      if (size > sizes.front()) sizes.insert(sizes.begin(), size);
      if (reduce) draft.outer_reductions.push_back(axis);
    }
    if (sizes.front() == 1) continue;
    sizes.insert(sizes.begin(), axis);
    sampler.apply(Step::Kind::tile, draft.tensor, std::move(sizes));
  }
}

void loop_order(Sampler& sampler, Draft& draft) {
  const Stage& stage = sampler.schedule.stages[draft.tensor];
  if (!draft.block_axes.empty()) {
    const auto has_loop = [&](int axis) { return std::ranges::count(stage.loops, axis, &Loop::axis) > 0; };
    sampler.row_block = {draft.tensor, static_cast<int>(std::ranges::count_if(draft.block_axes, has_loop))};
  }
  if (stage.loops.size() < 2) return;
  // Ranks are drawn far apart, so that a mutation can put one between two others.
  constexpr i64 rank_range = 1'000'000;
  std::vector<std::tuple<bool, i64, int>> ranked;
  for (auto loop = stage.loops.begin(); loop != stage.loops.end(); ++loop) {
    const int axis = loop->axis;
    const auto same_axis = [&](const Loop& other) { return other.axis == axis; };
    int level = static_cast<int>(std::count_if(loop + 1, stage.loops.end(), same_axis));
    const bool reduce = stage.axes[axis].reduce;
    const bool outer_reduction =
        contains(draft.outer_reductions, axis) && std::none_of(stage.loops.begin(), loop, same_axis);
    const bool inner = reduce && !outer_reduction;
    if (outer_reduction) level = 1;
    const int slot = inner ? inner_order_slot + axis : 3 * axis + level;
    const auto in_block = std::ranges::find(draft.block_axes, axis) - draft.block_axes.end();
    const bool leads = in_block < 0 && std::none_of(stage.loops.begin(), loop, same_axis);
    ranked.emplace_back(inner,
                        sampler.choose_rank({Kind::order, draft.tensor, slot},
                                            leads ? in_block * rank_range : sampler.rng.between(0, rank_range)),
                        axis);
  }
  std::ranges::sort(ranked);
  std::vector<i64> axes = mapped(ranked, [](const auto& loop) -> i64 { return std::get<2>(loop); });
  if (!std::ranges::equal(axes, stage.loops, {}, {}, &Loop::axis))
    sampler.apply(Step::Kind::reorder, draft.tensor, std::move(axes));
}

void border(Sampler& sampler, Draft& draft) {
  const Stage& stage = sampler.schedule.stages[draft.tensor];
  const bool is_masked = is_worth_skipping(stage, mask_of_terms(stage).conditions);
  const bool guarded = is_masked || has_node(stage.body, Node::Kind::guarded);
  i64 mode = static_cast<i64>(Border::split);
  if (guarded) {
    constexpr double skipping_odds = 100;
    std::vector<Sampler::Option> options{{static_cast<i64>(Border::predicate), 1},
                                         {static_cast<i64>(Border::split), 1},
                                         {static_cast<i64>(Border::specialize), 1}};
    if (is_masked) options.push_back({static_cast<i64>(Border::skip), skipping_odds});
    mode = sampler.choose({Kind::border, draft.tensor}, options);
  }
  // A `compute_at` stage gains guards where its region sticks out of the tensor.
  if (guarded || stage.parent >= 0) sampler.apply(Step::Kind::border, draft.tensor, {mode});
}

void parallel(Sampler& sampler, Draft& draft) {
  const Stage& stage = sampler.schedule.stages[draft.tensor];
  const int threads = sampler.target.threads;
  if (threads == 1 || stage.parent >= 0 || stage.accumulate_depth() == 0) return;
  const bool small = points_of(stage) * static_cast<double>(stage.body->size) < 30'000;
  std::vector<Sampler::Option> options{{0, small ? 2 : 0.01}, {1, 1}};
  for (i64 chunks = 2; chunks <= sampler.target.max_chunks_per_core; chunks *= 2) options.push_back({chunks, 0.03});
  const i64 chunks = sampler.choose({Kind::parallel, draft.tensor}, options);
  // Even one row has to read all the weights. In a model, threads that share that are done sooner, though trials of
  // a single short call hardly show it.
  const auto is_weight = [&](int id) { return sampler.schedule.is_known_ahead_of_time(id); };
  const bool reads_from_memory = sampler.target.cold_weights && std::ranges::any_of(stage.reads, is_weight);
  if (chunks > 0)
    sampler.apply(Step::Kind::parallel, draft.tensor,
                  {loops_to_share(stage, threads * static_cast<int>(chunks), reads_from_memory), chunks});
}

}  // namespace hone::rule
