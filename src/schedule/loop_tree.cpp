#include "schedule/loop_tree.h"

namespace hone {

std::vector<Index> NestAxis::ends() const {
  if (!limit) return {extent};
  return extent_of(*limit) <= extent ? std::vector{*limit} : std::vector<Index>{extent, *limit};
}

std::vector<Condition> Nest::has_work() const {
  std::vector<Condition> conditions;
  for (const NestAxis& axis : axes) {
    if (!is_pack && axis.limit && bounds_over_range(*axis.limit).low < 1) conditions.push_back({*axis.limit - 1});
  }
  return conditions;
}

double Nest::unmasked_share() const {
  const auto across_a_tile = [&](const Index& value) {
    return sum_of(axes, [&](const NestAxis& axis) {
      return std::abs(value.stride_of(axis.offset.id).value_or(0)) * (axis.tile() - 1);
    });
  };
  // A step on the edge of a mask tests each of its terms, and takes about this many times as long.
  constexpr double edge_cost = 2.5;
  return share_holding(read_where, across_a_tile) *
         share_holding(mask.conditions, [&](const Index& value) { return edge_cost * across_a_tile(value); });
}

Index Nest::trips_of(const NestLoop& loop) const {
  const std::optional<Index>& limit = axes[loop.axis].limit;
  if (!limit || limit->has_loop_variables()) return loop.counter.extent;
  Index trips = steps_in(*limit, loop.step);
  return extent_of(trips) <= loop.counter.extent ? trips : loop.counter.extent;
}

Index Nest::position(int axis, int loop_count) const {
  Index sum = axes[axis].start;
  for (int at = 0; at < loop_count; ++at) {
    if (loops[at].axis == axis) sum.add(loops[at].counter, loops[at].step);
  }
  return sum;
}

double Nest::iterations(int loop_count) const {
  double product = 1;
  for (int axis = 0; axis < count_of(axes); ++axis) {
    double trips = 1;
    for (int at = 0; at < loop_count; ++at) {
      if (loops[at].axis != axis) continue;
      trips = std::min(
          trips * static_cast<double>(loops[at].counter.extent),
          static_cast<double>(ceil_div(std::min(axes[axis].extent, axes[axis].usual_length), loops[at].step)));
    }
    product *= trips;
  }
  return product;
}

i64 Nest::parallel_iterations(int first_loop) const {
  return product_of(std::span(loops).subspan(first_loop),
                    [](const NestLoop& loop) { return loop.parallel ? loop.counter.extent : 1; });
}

std::vector<std::vector<int>> CpuProgram::grouped_phases() const {
  std::vector<std::vector<int>> groups;
  for (const int phase : phases) {
    if (groups.empty() || nests[groups.back()[0]].recurrence != nests[phase].recurrence) groups.emplace_back();
    groups.back().push_back(phase);
  }
  return groups;
}

const Nest& LoopTree::root_of(const Nest& nest) const {
  return nest.parent < 0 ? nest : root_of(cpu().nests[nest.parent]);
}

bool LoopTree::runs_ahead_of_time(const Nest& nest) const { return root_of(nest).is_ahead_of_time; }

bool LoopTree::is_parallel() const {
  const auto is_shared = [&](int phase) { return cpu().nests[phase].chunks_per_thread > 0; };
  return !is_for_gpu() && (std::ranges::any_of(cpu().phases, is_shared) ||
                           std::ranges::any_of(later_regimes, &LoopTree::is_parallel));
}

u64 LoopTree::hash() const {
  Words words;
  for (const LoopTree& regime : later_regimes)
    words.insert(words.end(), {regime.least_work, static_cast<i64>(regime.hash())});
  if (is_for_gpu()) {
    for (const Launch& launch : gpu().launches) launch.append_to(words);
    return hash_of(words);
  }
  for (const Nest& nest : cpu().nests) {
    const bool is_vector = nest.vector_axis >= 0;
    words.insert(words.end(),
                 {nest.parent, nest.depth, nest.vector_axis, is_vector ? nest.lanes : 1,
                  static_cast<i64>(nest.border), nest.chunks_per_thread, static_cast<i64>(nest.reducer)});
    for (const NestAxis& axis : nest.axes) words.insert(words.end(), {axis.extent, axis.tile()});
    for (const NestLoop& loop : nest.loops) {
      words.insert(words.end(), {loop.axis, loop.step, loop.counter.extent, loop.parallel ? 1 : 0});
    }
    for (const Expr& expr : {nest.value, nest.epilogue, nest.result, nest.partial}) append_to(words, expr);
    for (const Expr& expr : nest.prefetches) append_to(words, expr);
    for (const Condition& condition : nest.read_where) condition.value.append_to(words);
    for (const Condition& condition : nest.mask.conditions) condition.value.append_to(words);
  }

  return hash_of(words);
}

}  // namespace hone
