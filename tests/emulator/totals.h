#pragma once

#include <cstdint>

namespace emulator {

/// What the stand-in's clock adds for a launch that is in no graph.
constexpr double host_launch_seconds = 20e-6;

/// What the stand-in driver has counted. Its function `stand_in_totals` gives a pointer to them.
struct Totals {
  std::int64_t launches = 0;  ///< Those in graphs are left out.
  std::int64_t graph_launches = 0;

  bool counts_traffic = false;           ///< It is slow, so a test has to ask for the rest.
  std::int64_t bank_conflicts = 0;       ///< Further passes that warps' accesses to shared memory take.
  std::int64_t sectors = 0;              ///< Of global memory, summed over warps' accesses.
  std::int64_t unused_sector_bytes = 0;  ///< Within those.
};

}  // namespace emulator
