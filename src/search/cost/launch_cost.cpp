#include "search/cost/launch_cost.h"

#include <cmath>

#include "target/gpu.h"

namespace hone {
namespace {

// Round figures for data-centre GPUs. The learned model corrects them for the device at hand.
constexpr double launch_cycles = 2500;
constexpr double memory_latency = 500;
constexpr double block_start_cycles = 40;
constexpr double schedulers = 4;
constexpr double most_resident_blocks = 32;
constexpr double port_bytes_per_cycle = 48;  // These three are for each multiprocessor.
constexpr double l2_bytes_per_cycle = 24;
constexpr double memory_bytes_per_cycle = 11;

/// Other traffic also takes room in a cache, so reused data begins to miss once it fills half.
double missed_share(double held_bytes, double cache_bytes) {
  return std::clamp(2 * held_bytes / cache_bytes - 1, 0.0, 1.0);
}

}  // namespace

LaunchCost launch_cost(const LoopTree& tree, const Launch& launch, const Hardware& device) {
  LaunchCost cost{demand_of(tree, launch)};
  const BlockDemand& demand = cost.demand;
  const auto blocks = static_cast<double>(launch.blocks);
  const double threads = launch.threads;
  const double room =
      std::min({most_resident_blocks, device.resident_threads / threads,
                multiprocessor_registers / (threads * demand.registers),
                static_cast<double>(device.shared_bytes) / static_cast<double>(launch.shared_bytes + 1)});
  const double on_busiest = std::ceil(blocks / device.cores);
  cost.resident_blocks = std::clamp(std::floor(room), 1.0, on_busiest);
  cost.occupancy = cost.resident_blocks * threads / device.resident_threads;
  cost.waves = blocks / (device.cores * cost.resident_blocks);

  // A scheduler needs a warp to work at all, and several to hide each one's stalls.
  const double warps_each = cost.resident_blocks * threads / warp_size / schedulers;
  const double efficiency = std::min(1.0, warps_each) * (1 - 0.6 / (1 + std::max(1.0, warps_each)));
  const std::array units{demand.instructions / schedulers, demand.l1_cycles, demand.tensor_cycles};
  const double busiest_unit = 0.85 * std::ranges::max(units) + 0.15 * (units[0] + units[1] + units[2]);
  cost.compute_cycles =
      on_busiest * (block_start_cycles + demand.stall_cycles / cost.resident_blocks + busiest_unit / efficiency);

  const double footprint = sum_of(launch.buffers, [&](int id) { return tree.buffers[id].bytes(); });
  const auto cache_bytes = static_cast<double>(device.l2_bytes);
  const double held = cost.resident_blocks * demand.held_bytes;
  const double from_l2 =
      demand.l2_bytes + demand.reread_bytes * missed_share(held, static_cast<double>(device.shared_bytes));
  const double from_memory = (footprint > cache_bytes ? footprint : 0) +
                             blocks * demand.reread_bytes * missed_share(held * device.cores, cache_bytes);
  cost.memory_cycles =
      std::max({from_memory / memory_bytes_per_cycle / device.cores,
                blocks * from_l2 / l2_bytes_per_cycle / device.cores, on_busiest * from_l2 / port_bytes_per_cycle});
  cost.latency_cycles = std::ceil(cost.waves) * demand.waits * memory_latency;

  const double longest = std::max({cost.compute_cycles, cost.memory_cycles, cost.latency_cycles});
  cost.cycles =
      launch_cycles + 0.8 * longest + 0.2 * (cost.compute_cycles + cost.memory_cycles + cost.latency_cycles);
  return cost;
}

}  // namespace hone
