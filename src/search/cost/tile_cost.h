#pragma once

#include "schedule/loop_tree.h"
#include "search/cost/parameters.h"
#include "target/target.h"

namespace hone {

/// What one run of a nest costs the core, if all its data is in the first cache.
struct TileCost {
  double cycles = 0;
  double accumulators = 0;
  double spills = 0;            ///< Values that a full tile needs beyond the registers.
  double arithmetic = 0;        ///< Vector operations in one step of a full tile.
  double loads = 0;             ///< Likewise.
  double steps = 1;             ///< Of the reduction loops around one tile.
  double lane_use = 1;          ///< The fraction of lanes that hold elements.
  double tail_share = 0;        ///< The fraction of cycles spent in short tiles.
  double overhead_share = 0;    ///< The fraction spent starting and finishing tiles and loops.
  double code_operations = 0;   ///< In all copies of the tile. Compiling takes time in proportion.
  double live = 1;              ///< The fraction of terms that guards do not skip.
  double free_registers = 0;    ///< Beside those of a reduction's full tile. Negative if it spills.
  double scalar = 0;            ///< Operations in one step of a full tile.
  double arithmetic_share = 0;  ///< The fraction of that step's cycles in which the arithmetic ports are busy.
  int guards = 0;               ///< Bounds tests in the expression.
};

TileCost tile_cost(const LoopTree& tree, const Nest& nest, const Target& target, const CostParameters& parameters);

}  // namespace hone
