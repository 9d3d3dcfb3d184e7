#pragma once

#include <array>

#include "schedule/loop_tree.h"
#include "target/target.h"

namespace hone {

/// What one thread moves between caches in one run of a nest.
struct Traffic {
  std::array<double, 3> missed_lines{};  ///< In L1, L2 and L3.
  double cycles = 0;
  double tile_bytes = 0;       ///< Touched by one register tile, through all its reduction loops.
  double tile_loop_bytes = 0;  ///< Touched by the loop around that.
  double conflict = 1;         ///< How much larger those bytes seem to L1, as their strides crowd a few sets.
};

Traffic traffic_of(const LoopTree& tree, const Nest& nest, const Target& target);

}  // namespace hone
