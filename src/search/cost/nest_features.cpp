#include "search/cost/nest_features.h"

#include <fmt/format.h>

#include <cmath>

namespace hone {
namespace {

/// What a row needs to know beyond the nest's own estimate.
struct NestOutline {
  double accumulator_share = 0;
  double vectors = 0;
  double unrolled = 1;
  double row_axes = 0;
  bool reduces_lanes = false;
  double lane_bytes = 0;
  int reducer = 0;
  bool has_dot = false;
  double epilogue_size = 0;
  int partial = 0;
  int border = 0;
  int prefetches = 0;
  bool is_pack = false;
  int children = 0;
  bool is_attached = false;
  double runs = 1;
  int reduction_loops = 0;
  int outer_loops = 0;
  double innermost_trips = 0;
  double tile_loop_trips = 0;
  double passes = 1;
  int chunks_per_thread = 0;
  double imbalance = 1;
  double call_cycles = 1;
  double call_bytes = 0;
  int phases = 0;
};

NestOutline outline_of(const LoopTree& tree, const Nest& nest, const Estimate& estimate, const Target& target) {
  const Nest& root = tree.root_of(nest);
  const int loops = count_of(nest.loops);
  const auto trips = [&](int depth) {
    return depth < 0 ? 0 : static_cast<double>(nest.loops[depth].counter.extent);
  };
  NestOutline outline{.accumulator_share = estimate.nests[&nest - tree.cpu().nests.data()].tile.accumulators /
                                           target.vector_registers,
                      .lane_bytes = static_cast<double>(target.vector_bytes) / nest.lanes,
                      .reducer = static_cast<int>(nest.reducer),
                      .has_dot = has_node(nest.value, Node::Kind::dot),
                      .epilogue_size = nest.epilogue ? static_cast<double>(nest.epilogue->size) : 0,
                      .partial = nest.partial ? (nest.partial == nest.result ? 1 : 2) : 0,
                      .border = static_cast<int>(nest.border),
                      .prefetches = count_of(nest.prefetches),
                      .is_pack = nest.is_pack,
                      .children = count_of(nest.children),
                      .is_attached = nest.parent >= 0,
                      .runs = nest.runs,
                      .reduction_loops = loops - nest.accumulate_depth,
                      .outer_loops = nest.accumulate_depth,
                      .innermost_trips = trips(loops - 1),
                      .tile_loop_trips = trips(nest.accumulate_depth - 1),
                      .chunks_per_thread = root.chunks_per_thread,
                      .imbalance = estimate.nests[&root - tree.cpu().nests.data()].imbalance,
                      .call_cycles = estimate.cycles,
                      .call_bytes = static_cast<double>(tree.tensor_bytes + tree.workspace_bytes(target.threads)),
                      .phases = count_of(tree.cpu().phases)};
  for (int at = 0; at < count_of(nest.axes); ++at) {
    const NestAxis& axis = nest.axes[at];
    const auto tile = static_cast<double>(axis.tile());
    if (at == nest.vector_axis) {
      outline.vectors = tile / nest.lanes;
      outline.reduces_lanes = axis.reduce;
    } else if (axis.reduce) {
      outline.unrolled *= tile;
    } else if (tile > 1) {
      ++outline.row_axes;
    }
  }
  for (int depth = 0; depth < nest.accumulate_depth; ++depth) {
    if (nest.axes[nest.loops[depth].axis].reduce) outline.passes *= trips(depth);
  }
  return outline;
}

/// Calls `column(group, name, value)` for each. Trees only compare values, so none needs a logarithm.
void list_columns(const NestOutline& nest, const NestEstimate& part, const Target& target, const auto& column) {
  const char* group = "tile";
  const auto add = [&](const char* name, auto value) { column(group, name, static_cast<float>(value)); };
  const auto l1 = static_cast<double>(target.hardware.l1_bytes);
  const auto l2 = static_cast<double>(target.hardware.l2_bytes);
  const double whole = part.whole_cycles() + 1;
  const TileCost& tile = part.tile;
  add("accumulators", tile.accumulators);
  add("accumulator_share", nest.accumulator_share);
  add("free_registers", tile.free_registers);
  add("vectors", nest.vectors);
  add("rows", tile.accumulators / std::max(1.0, std::ceil(nest.vectors)));
  add("row_axes", nest.row_axes);
  add("unrolled", nest.unrolled);
  add("reduces_lanes", nest.reduces_lanes);
  add("lane_bytes", nest.lane_bytes);
  add("lane_use", tile.lane_use);
  add("arithmetic", tile.arithmetic);
  add("loads", tile.loads);
  add("loads_per_operation", tile.loads / (tile.arithmetic + 1));
  add("scalar_per_operation", tile.scalar / (tile.arithmetic + 1));
  add("arithmetic_share", tile.arithmetic_share);
  add("steps", tile.steps);
  add("tail_share", tile.tail_share);
  add("overhead_share", tile.overhead_share);
  add("code_operations", tile.code_operations);
  add("live", tile.live);
  add("guards", tile.guards);
  add("border", tile.guards > 0 ? nest.border : -1);

  group = "nest";
  add("reducer", nest.reducer);
  add("has_dot", nest.has_dot);
  add("epilogue_size", nest.epilogue_size);
  add("partial", nest.partial);
  add("passes", nest.passes);
  add("prefetches", nest.prefetches);
  add("is_pack", nest.is_pack);
  add("children", nest.children);
  add("is_attached", nest.is_attached);
  add("reduction_loops", nest.reduction_loops);
  add("outer_loops", nest.outer_loops);
  add("innermost_trips", nest.innermost_trips);
  add("tile_loop_trips", nest.tile_loop_trips);
  add("chunks_per_thread", nest.chunks_per_thread);
  add("imbalance", nest.imbalance);
  add("phases", nest.phases);

  group = "cycles";
  add("of_a_run", part.cycles / nest.runs);
  add("of_the_nest", whole);
  add("share_of_call", whole / nest.call_cycles);
  add("compute_share", part.compute_cycles / whole);
  add("memory_share", part.memory_cycles / whole);
  add("waiting_share", part.waiting_cycles / whole);
  add("cold_share", part.cold_cycles / whole);

  group = "caches";
  const Traffic& traffic = part.traffic;
  const double run_cycles =
      tile.cycles / (nest.chunks_per_thread > 0 && !nest.is_attached ? target.threads : 1) + 1;
  add("tile_in_l1", traffic.tile_bytes / l1);
  add("tile_loop_in_l1", traffic.tile_loop_bytes / l1);
  add("tile_loop_in_l2", traffic.tile_loop_bytes / l2);
  add("call_in_l2", nest.call_bytes / l2 / (nest.chunks_per_thread > 0 ? target.threads : 1));
  add("conflict", traffic.conflict);
  add("l1_misses_per_cycle", traffic.missed_lines[0] / run_cycles);
  add("l2_misses_per_cycle", traffic.missed_lines[1] / run_cycles);
  add("streams", traffic.streams);

  for (const auto& [name, use] :
       {std::pair("vector_operand", &traffic.vector_operand), std::pair("other_operand", &traffic.other_operand),
        std::pair("result", &traffic.result)}) {
    group = name;
    add("storage", use->storage);
    add("buffer_in_l2", use->buffer_bytes / l2);
    add("tile_in_l1", use->tile_bytes / l1);
    add("tile_runs", use->tile_runs);
    add("run_bytes", use->tile_bytes / std::max(1.0, use->tile_runs));
    add("crowding", use->crowding);
    add("rows_in_one_set", use->rows_in_one_set);
    add("lane_stride", use->lane_stride);
    add("step_bytes", use->step_bytes);
    add("next_tile_bytes", use->next_tile_bytes);
    add("is_aligned", use->is_aligned);
    add("reuses", use->reuses);
    add("reuse_distance_in_l1", use->reuse_distance_bytes / l1);
    add("reuse_distance_in_l2", use->reuse_distance_bytes / l2);
    add("thread_stride_bytes", use->thread_stride_bytes);
    add("lines_per_cycle", use->lines / run_cycles);
  }
}

}  // namespace

NestFeatures nest_features(const LoopTree& tree, const Estimate& estimate, const Target& target) {
  NestFeatures features;
  for (size_t index = 0; index < estimate.nests.size(); ++index) {
    const Nest& nest = tree.cpu().nests[index];
    if (tree.runs_ahead_of_time(nest)) continue;
    list_columns(outline_of(tree, nest, estimate, target), estimate.nests[index], target,
                 [&](const char*, const char*, float value) { features.values.push_back(value); });
    features.cycles.push_back(estimate.nests[index].whole_cycles());
  }
  return features;
}

std::vector<std::string> nest_feature_names() {
  std::vector<std::string> names;
  list_columns({}, {}, {}, [&](const char* group, const char* name, float) {
    names.push_back(fmt::format("{}.{}", group, name));
  });
  return names;
}

}  // namespace hone
