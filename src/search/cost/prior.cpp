// The analytic cost model. A nest's time is its compute time (tile_cost.cpp) overlapped with its memory time
// (traffic.cpp), for the busiest thread; a call adds forks and barriers. It ranks candidates before any has been
// measured, and the learned model then only has to predict its error.

#include "search/cost/prior.h"

#include <cmath>

#include "schedule/balance.h"
#include "search/cost/trained_model.h"

namespace hone {
namespace {

/// Chunks that are handed out on demand never end quite together.
constexpr double least_dynamic_imbalance = 1.005;

double overlapped(double compute, double memory, const CostParameters& parameters) {
  return std::max(compute, memory) + parameters.unhidden_share * std::min(compute, memory);
}

double imbalance_of(const Nest& nest, int threads) {
  if (nest.chunks_per_thread == 0) return 1;
  std::vector<Loop> loops;
  for (const NestLoop& loop : nest.loops) {
    if (loop.parallel) loops.push_back({loop.axis, loop.step, loop.counter.extent});
  }
  // With dynamic scheduling, only the last chunk leaves threads idle.
  const double uneven = imbalance(loops, mapped(nest.axes, &NestAxis::extent), threads * nest.chunks_per_thread);
  return nest.chunks_per_thread == 1
             ? uneven
             : std::min<double>(threads, least_dynamic_imbalance + (uneven - 1) / nest.chunks_per_thread);
}

/// The part of a nest's runs that falls to the busiest thread. A nest outside some of the parallel loops is run by
/// every chunk that touches its iteration.
double busiest_share(const LoopTree& tree, const Nest& nest, const Estimate& known, int threads) {
  const Nest* attached = &nest;
  while (attached->parent >= 0 && tree.cpu().nests[attached->parent].parent >= 0)
    attached = &tree.cpu().nests[attached->parent];
  const Nest& root = tree.root_of(nest);
  if (root.chunks_per_thread == 0) return 1;
  double outside = 1;
  bool splits_inside = false;
  for (int depth = 0; depth < count_of(root.loops) && &nest != &root; ++depth) {
    if (!root.loops[depth].parallel) continue;
    splits_inside = splits_inside || depth >= attached->depth;
    if (depth < attached->depth) outside *= static_cast<double>(root.loops[depth].counter.extent);
  }
  if (!splits_inside) return known.nests[&root - tree.cpu().nests.data()].imbalance / threads;
  const double per_chunk = outside / (threads * root.chunks_per_thread);
  return root.chunks_per_thread * std::ceil(per_chunk) / outside;
}

/// Each buffer of weights is charged to the first nest that reads it.
void add_cold_weights(const LoopTree& tree, const Target& target, const CostParameters& parameters,
                      Estimate& result) {
  std::vector<bool> prefetched(tree.buffers.size());
  std::vector<bool> charged(tree.buffers.size());
  for (const Nest& nest : tree.cpu().nests) {
    for (const Expr& place : nest.prefetches) prefetched[place->tensor] = true;
  }
  for (size_t index = 0; index < result.nests.size(); ++index) {
    const Nest& nest = tree.cpu().nests[index];
    if (tree.runs_ahead_of_time(nest)) continue;
    std::vector<const Node*> loads = loads_in(nest.value);
    append_all(loads, loads_in(nest.epilogue));
    for (const Node* load : loads) {
      const int id = load->tensor;
      if (tree.buffers[id].storage != Storage::prepacked || charged[id]) continue;
      charged[id] = true;
      result.nests[index].cold_cycles +=
          static_cast<double>(tree.buffers[id].bytes()) / line_bytes *
          (prefetched[id] ? parameters.prefetched_line_cycles : parameters.cold_line_cycles) /
          (tree.is_parallel() ? target.threads : 1);
    }
  }
}

Estimate gpu_estimate(const LoopTree& tree, const Target& target) {
  Estimate result{{}, CostParameters().call_cycles};
  for (const Launch& launch : tree.gpu().launches) {
    const LaunchCost& cost = result.launches.emplace_back(launch_cost(tree, launch, target.hardware));
    result.code_operations += cost.demand.code_operations;
    if (!launch.ahead_of_time) result.cycles += cost.cycles;
  }
  return result;
}

}  // namespace

Estimate estimate(const LoopTree& tree, const Target& target) {
  return estimate(tree, target, trained_model_for(target.processor).parameters);
}

Estimate estimate(const LoopTree& tree, const Target& target, const CostParameters& parameters) {
  if (tree.is_for_gpu()) return gpu_estimate(tree, target);
  Estimate result{std::vector<NestEstimate>(tree.cpu().nests.size())};
  const double start = parameters.call_cycles + (tree.is_parallel() ? parameters.fork_cycles : 0);
  for (const int phase : tree.cpu().phases) {
    const Nest& nest = tree.cpu().nests[phase];
    NestEstimate& part = result.nests[phase];
    part.imbalance = imbalance_of(nest, target.threads);
    part.waiting_cycles = start / count_of(tree.cpu().phases);
    if (nest.chunks_per_thread > 0)
      part.waiting_cycles +=
          nest.runs * (parameters.barrier_cycles + parameters.chunk_cycles * nest.chunks_per_thread);
  }
  if (target.cold_weights) add_cold_weights(tree, target, parameters, result);

  for (size_t index = 0; index < tree.cpu().nests.size(); ++index) {
    const Nest& nest = tree.cpu().nests[index];
    NestEstimate& part = result.nests[index];
    part.tile = tile_cost(tree, nest, target, parameters);
    result.code_operations += part.tile.code_operations;
    if (tree.runs_ahead_of_time(nest)) continue;
    part.traffic = traffic_of(tree, nest, target, parameters);
    const double left = nest.runs * nest.unmasked_share();
    const double runs = left * busiest_share(tree, nest, result, target.threads);
    part.compute_cycles = runs * part.tile.cycles;
    part.memory_cycles = (nest.parent < 0 ? left * part.imbalance : runs) * part.traffic.cycles;
    part.cycles = overlapped(part.compute_cycles, part.memory_cycles, parameters);
  }
  result.cycles = std::max(parameters.call_cycles, sum_of(result.nests, &NestEstimate::whole_cycles));
  return result;
}

double estimated_seconds(const LoopTree& tree, const Target& target, const std::map<int, double>& cycles_by_nest) {
  const Estimate analytic = estimate(tree, target);
  double cycles = analytic.cycles;
  for (const int phase : tree.cpu().phases) {
    // The machine code gives the total, and the analytic figures how that is spread over nests and threads.
    std::vector<const NestEstimate*> parts;
    double expected = 0;
    for (size_t index = 0; index < tree.cpu().nests.size(); ++index) {
      if (&tree.root_of(tree.cpu().nests[index]) != &tree.cpu().nests[phase]) continue;
      parts.push_back(&analytic.nests[index]);
      expected += tree.cpu().nests[index].runs * parts.back()->tile.cycles;
    }
    for (const NestEstimate* part : parts)
      cycles +=
          overlapped(part->compute_cycles * tree.cpu().nests[phase].runs * cycles_by_nest.at(phase) / expected,
                     part->memory_cycles, trained_model_for(target.processor).parameters) -
          part->cycles;
  }
  // The machine code shows what LLVM has made of a tile, and the trained model what memory adds. Each errs where
  // the other does not, so they meet half way.
  const TrainedModel& trained = trained_model_for(target.processor);
  if (trained.has_trees()) cycles = std::sqrt(cycles * trained.predict(tree, analytic, target).total_cycles());
  return cycles / (1e6 * target.hardware.megahertz);
}

}  // namespace hone
