#pragma once

#include <array>

#include "schedule/loop_tree.h"
#include "search/cost/parameters.h"
#include "target/target.h"

namespace hone {

/// Of a cache, on every x86 processor and on most Arm ones.
constexpr double line_bytes = 64;

/// How one thread goes through one buffer in one run of a nest. A stride is 0 where it does not move.
struct BufferUse {
  int storage = 0;
  double buffer_bytes = 0;
  double lines = 0;                 ///< That it touches in all.
  double tile_bytes = 0;            ///< Touched by one register tile, through all its reduction loops,
  double tile_runs = 0;             ///< in so many contiguous pieces,
  double crowding = 0;              ///< which seem this many times as large to L1.
  double rows_in_one_set = 0;       ///< The lines of one step that compete for the same place in L1.
  double lane_stride = 0;           ///< In elements.
  double step_bytes = 0;            ///< The stride of the innermost loop,
  double next_tile_bytes = 0;       ///< of the loop around the tile,
  double thread_stride_bytes = 0;   ///< and of the outermost one that threads share.
  bool is_aligned = false;          ///< Every stride but the lanes' is a whole number of vectors.
  double reuses = 0;                ///< The trips of the innermost loop outside the tile that reads it all again,
  double reuse_distance_bytes = 0;  ///< and what one of them touches in all buffers.
};

/// What one thread moves between caches in one run of a nest.
struct Traffic {
  std::array<double, 3> missed_lines{};  ///< In L1, L2 and L3.
  double cycles = 0;
  double tile_bytes = 0;       ///< Touched by one register tile, through all its reduction loops.
  double tile_loop_bytes = 0;  ///< Touched by the loop around that.
  double conflict = 1;         ///< How much larger those bytes seem to L1, as their strides crowd a few sets.
  int streams = 0;
  // The largest that a tile reads as vectors, the largest of the rest, and what it writes.
  BufferUse vector_operand;
  BufferUse other_operand;
  BufferUse result;
};

Traffic traffic_of(const LoopTree& tree, const Nest& nest, const Target& target, const CostParameters& parameters);

}  // namespace hone
