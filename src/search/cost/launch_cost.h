#pragma once

#include "schedule/loop_tree.h"
#include "target/target.h"

namespace hone {

/// What one block asks of its multiprocessor.
struct BlockDemand {
  double registers = 0;     ///< Of each thread.
  double instructions = 0;  ///< Of all its warps.
  double l1_cycles = 0;     ///< Shared memory and the first cache have one port.
  double tensor_cycles = 0;
  double l2_bytes = 0;
  double held_bytes = 0;    ///< That a later pass reads again,
  double reread_bytes = 0;  ///< and all those reads.
  double coalescing = 1;    ///< The share of the sectors that warps touch which they use.
  double waits = 0;         ///< Memory latencies that no other work in the block hides.
  double stall_cycles = 0;  ///< In which all its warps wait, so that only another block can work.
  double useful = 1;        ///< The share of its work that is no padding.
  double code_operations = 0;
};

BlockDemand demand_of(const LoopTree& tree, const Launch& launch);

struct LaunchCost {
  BlockDemand demand;
  double resident_blocks = 1;
  double occupancy = 0;
  double waves = 0;
  double compute_cycles = 0;
  double memory_cycles = 0;
  double latency_cycles = 0;
  double cycles = 0;
};

LaunchCost launch_cost(const LoopTree& tree, const Launch& launch, const Hardware& device);

}  // namespace hone
