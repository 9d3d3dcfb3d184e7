#include "search/cost/timing_slice.h"

#include <cmath>

#include "search/cost/prior.h"

namespace hone {
namespace {

/// Within this factor of the wanted share, inner loops are left whole, since cutting them would change cache reuse.
constexpr double near_enough = 1.5;

/// Rounds a parallel loop's trips up, so that all threads get equal parts of the slice.
i64 evenly_shared(const Nest& nest, int depth, i64 trips, i64 threads) {
  const i64 others = nest.parallel_iterations(0) / nest.loops[depth].counter.extent;
  return round_up(trips, threads / std::gcd(threads, others));
}

/// Makes a loop's counter stand for a later trip, in the nest and in those of its children that lie deeper than
/// `depth`. A child outside the loop may use the same id for a loop of its own.
void start_later(CpuProgram& program, int index, int depth, VarId counter, i64 trips) {
  const auto later = [&](const Var& var) { return Index(var) + (var.id == counter ? trips : 0); };
  Nest& nest = program.nests[index];
  for (Expr* expr : {&nest.value, &nest.epilogue, &nest.result, &nest.partial, &nest.mask.weight})
    *expr = substitute(*expr, later);
  for (auto* conditions : {&nest.read_where, &nest.mask.conditions}) {
    for (Condition& condition : *conditions) condition.value = condition.value.substitute(later);
  }
  for (NestAxis& axis : nest.axes) axis.start = axis.start.substitute(later);
  for (const NestLoop& loop : nest.loops) {
    if (loop.counter.id == counter) nest.axes[loop.axis].start.add(trips, loop.step);
  }
  for (const int child : nest.children) {
    if (program.nests[child].depth > depth) start_later(program, child, -1, counter, trips);
  }
}

bool has_mask(const Nest& nest) { return !nest.read_where.empty() || !nest.mask.conditions.empty(); }

/// Shortens a nest's loops and its children's to about the `wanted` share of their work, and notes in `shares` what
/// is left of each. `outer` is the share that the loops around the nest have left.
void cut_nest(CpuProgram& program, int index, double outer, double wanted, int threads,
              std::vector<double>& shares) {
  Nest& nest = program.nests[index];
  const Nest whole = nest;
  const auto share_within = [&](int depth) { return outer * nest.iterations(depth) / whole.iterations(depth); };
  const int depth_count = count_of(nest.loops);
  for (int depth = 0; depth < depth_count && share_within(depth_count) > near_enough * wanted; ++depth) {
    const double trips = nest.iterations(depth + 1) / nest.iterations(depth);
    const auto kept = static_cast<i64>(std::ceil(trips * wanted / share_within(depth_count)));
    i64& extent = nest.loops[depth].counter.extent;
    extent = std::min(extent, nest.loops[depth].parallel ? evenly_shared(nest, depth, kept, threads) : kept);
    // Under a mask, the first trips may have no work at all, so the slice is taken from the middle.
    if (std::ranges::any_of(program.nests, has_mask) && static_cast<double>(extent) < trips)
      start_later(program, index, depth, nest.loops[depth].counter.id, (static_cast<i64>(trips) - extent) / 2);
  }
  shares[index] = share_within(depth_count);
  for (const int child : nest.children)
    cut_nest(program, child, share_within(program.nests[child].depth), wanted, threads, shares);
}

}  // namespace

double rough_seconds(const LoopTree& tree, const Target& target) {
  return estimate(tree, target).cycles / (1e6 * target.hardware.megahertz);
}

double cut_to_slice(LoopTree& tree, const Target& target, double seconds) {
  const Estimate whole = estimate(tree, target);
  const LoopTree before = tree;
  const double wanted = seconds * 1e6 * target.hardware.megahertz / whole.cycles;
  std::vector<double> shares(tree.cpu().nests.size(), 1);
  for (const std::vector<int>* roots : {&tree.cpu().prepare, &tree.cpu().phases}) {
    for (const int root : *roots) cut_nest(tree.cpu(), root, 1, wanted, target.threads, shares);
  }
  double left = 0;
  for (int index = 0; index < count_of(tree.cpu().nests); ++index) {
    const auto root = &tree.root_of(tree.cpu().nests[index]) - tree.cpu().nests.data();
    const bool is_evened = !std::ranges::equal(tree.cpu().nests[root].loops, before.cpu().nests[root].loops,
                                               [](const NestLoop& now, const NestLoop& then) {
                                                 return !now.parallel || now.counter.extent == then.counter.extent;
                                               });
    left += whole.nests[index].cycles * shares[index] / (is_evened ? whole.nests[root].imbalance : 1);
  }
  return left / sum_of(whole.nests, &NestEstimate::cycles);
}

}  // namespace hone
