#pragma once

#include "search/cost/launch_cost.h"
#include "search/cost/tile_cost.h"
#include "search/cost/traffic.h"

namespace hone {

struct NestEstimate {
  TileCost tile;
  Traffic traffic;
  double imbalance = 1;
  double compute_cycles = 0;  ///< These three are for the busiest thread, over a whole call.
  double memory_cycles = 0;
  double cycles = 0;
  double waiting_cycles = 0;  ///< For the call to start, and for other threads.
  double cold_cycles = 0;     ///< For weights that are in no cache.

  double whole_cycles() const { return cycles + waiting_cycles + cold_cycles; }
};

/// An analytic estimate of a call's time, from registers, caches and cores.
struct Estimate {
  std::vector<NestEstimate> nests;
  double cycles = 0;
  double code_operations = 0;
  std::vector<LaunchCost> launches;
};

Estimate estimate(const LoopTree& tree, const Target& target, const CostParameters& parameters);
/// With the parameters of the target's trained model.
Estimate estimate(const LoopTree& tree, const Target& target);

/// The time of a call, given what all the machine code of each outermost nest costs one core.
double estimated_seconds(const LoopTree& tree, const Target& target, const std::map<int, double>& cycles_by_nest);

}  // namespace hone
