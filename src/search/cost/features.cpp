#include "search/cost/features.h"

#include <cmath>

#include "search/cost/trained_model.h"

namespace hone {
namespace {

double log_scale(auto value) { return std::log2(1 + static_cast<double>(value)); }

void append_launch_features(const Launch& launch, const LaunchCost& cost, double all_cycles,
                            std::vector<float>& row) {
  const auto add = [&](auto... values) { (row.push_back(static_cast<float>(values)), ...); };
  const BlockDemand& demand = cost.demand;
  const GemmTiling& tiling = launch.tiling_or_default();
  const TeamWork& work = launch.teams_or_default();
  add(launch.tensor, launch.gemms().size(), static_cast<int>(tiling.mma), launch.threads, log_scale(launch.blocks),
      log_scale(launch.shared_bytes));
  add(demand.registers, cost.resident_blocks, cost.occupancy, log_scale(cost.waves),
      cost.waves / std::ceil(cost.waves));
  add(demand.coalescing, demand.useful, log_scale(demand.waits),
      log_scale(cost.resident_blocks * demand.held_bytes), log_scale(demand.code_operations));
  for (const double each : {demand.instructions, demand.l1_cycles, demand.tensor_cycles, demand.l2_bytes})
    add(log_scale(each * static_cast<double>(launch.blocks)));
  add(work.teams.team, work.teams.vector, work.teams.unroll, work.tile_points(),
      work.rows.empty() ? 0 : work.rows.back().tile, work.passes.size());
  add(tiling.depth, tiling.stages, tiling.group, tiling.resident, tiling.lanes[0],
      tiling.items[0] * tiling.items[1], tiling.gathers_results);
  for (const int side : {0, 1}) {
    const SharedTile& tile = tiling.tiles[side];
    add(tiling.span(side), tiling.warps[side], tiling.items[side], tile.along_k, tile.vector,
        static_cast<int>(tile.copy), tile.swizzled);
  }
  add(log_scale(cost.compute_cycles), log_scale(cost.memory_cycles), cost.cycles / all_cycles,
      log_scale(all_cycles));
}

}  // namespace

void append_machine_features(const LoopTree& tree, int index, const Estimate& estimate, const Target& target,
                             std::vector<float>& row) {
  const Nest& nest = tree.cpu().nests[index];
  const NestEstimate& part = estimate.nests[index];
  const auto add = [&](auto... values) { (row.push_back(static_cast<float>(values)), ...); };

  i64 unrolled = 1;
  int tiled_axes = 0;
  for (int axis = 0; axis < count_of(nest.axes); ++axis) {
    if (axis == nest.vector_axis || nest.axes[axis].tile() == 1) continue;
    if (nest.axes[axis].reduce) unrolled *= nest.axes[axis].tile();
    if (!nest.axes[axis].reduce) tiled_axes += 1 << (axis % 16);
  }
  const bool is_vector = nest.vector_axis >= 0;
  const TileCost& tile = part.tile;
  add(tile.accumulators, tile.spills, tile.arithmetic, tile.loads / (tile.arithmetic + 1), unrolled, tiled_axes,
      log_scale(tile.steps));
  add(nest.vector_axis, is_vector ? nest.axes[nest.vector_axis].tile() : 1, tile.lane_use);
  add(tile.tail_share, tile.overhead_share, tile.live, static_cast<int>(nest.border));

  const Traffic& traffic = part.traffic;
  add(traffic.tile_bytes / static_cast<double>(target.hardware.l1_bytes),
      traffic.tile_loop_bytes / static_cast<double>(target.hardware.l2_bytes), traffic.conflict);
  for (const double lines : traffic.missed_lines) add(log_scale(lines * nest.runs));

  const Buffer& written = tree.buffers[nest.result->tensor];
  int packed_operands = 0;
  for (const Node* load : loads_in(nest.value))
    packed_operands = (4 * packed_operands + static_cast<int>(tree.buffers[load->tensor].storage)) % 4096;
  add(nest.is_pack, packed_operands, static_cast<int>(written.storage),
      nest.partial ? (nest.partial == nest.result ? 1 : 2) : 0);
  add(nest.chunks_per_thread, part.imbalance, nest.loops.empty() ? -1 : nest.loops[0].axis,
      nest.accumulate_depth > 0 ? nest.loops[nest.accumulate_depth - 1].axis : -1, log_scale(tree.local_bytes));
  add(log_scale(part.compute_cycles), log_scale(part.memory_cycles), part.cycles / estimate.cycles,
      log_scale(estimate.cycles));
}

Features extract_features(const LoopTree& tree, const Estimate& estimate, const Target& target,
                          const PerStoreOptions& options) {
  Features features{.prior_cycles = estimate.cycles,
                    .nests = trained_model_for(target.processor).predict(tree, estimate, target)};
  // The estimate has an entry for each nest, or else for each launch.
  for (int index = 0; index < count_of(estimate.nests); ++index) {
    const Nest& nest = tree.cpu().nests[index];
    if (tree.runs_ahead_of_time(nest)) continue;
    append_per_store_features(tree, nest, options, features.values);
    append_machine_features(tree, index, estimate, target, features.values);
    if (features.width == 0) features.width = count_of(features.values);
  }
  for (size_t at = 0; at < estimate.launches.size(); ++at) {
    const Launch& launch = tree.gpu().launches[at];
    if (launch.ahead_of_time) continue;
    append_launch_features(launch, estimate.launches[at], estimate.cycles, features.values);
    if (features.width == 0) features.width = count_of(features.values);
  }
  return features;
}

}  // namespace hone
