#pragma once

#include "support/fields.h"

namespace hone {

/// The figures by which the analytic estimate describes a family of processors.
///
/// `tools/cost-model train` fits them to timings, and stores them with the trained model. The values here are where
/// that fit starts: round figures for an out-of-order core with two vector pipes. A family that has never been
/// timed keeps them. A fitted figure is the one that ranks best, and may stand for more than its name says.
struct CostParameters {
  // The core, in operations a cycle. Arithmetic is not among them, since it sets the scale of all the others.
  double load_ports = 2;
  double store_ports = 1;
  double issue_width = 4.6;
  /// Scheduling is imperfect, so this share of the second busiest port's cycles counts too.
  double second_port_share = 0.08;

  // A register tile.
  double overlapped_chain_steps = 24;    ///< A shorter chain of multiply-adds overlaps with the next tile's.
  double step_operations = 3;            ///< Scalar ones, for each step of a reduction.
  double guard_operations = 5;           ///< Scalar ones, for each bounds test.
  double unaligned_loads = 0.5;          ///< What a vector that may straddle two cache lines adds.
  double spill_slowdown = 0.05;          ///< As a share of the time, for each value that has no register.
  double tile_cycles = 8;                ///< To start and finish a reduction's tile.
  double slow_code_operations = 20'000;  ///< So much code would double the time, by missing the decoded cache.

  // Loops, in cycles for each time that one is entered.
  double inner_loop_cycles = 3;
  double guarded_loop_cycles = 3;  ///< More, if it has bounds tests.
  double outer_loop_cycles = 6;
  double mispredicted_exit_cycles = 16;
  double unpredictable_trips = 128;  ///< The end of a loop this long is always mispredicted.

  // Cycles to bring in a line that has missed a cache, as part of a long run.
  double l1_miss_cycles = 1.6;
  double l2_miss_cycles = 2.2;
  double l3_miss_cycles = 8;
  // What the start of each run adds, before a prefetcher has caught on.
  double l1_run_cycles = 0.5;
  double l2_run_cycles = 8;
  double l3_run_cycles = 30;
  double short_run_share = 0.2;  ///< Of that, for the runs of a loop that touches only a few lines.
  double followed_runs = 12;     ///< The prefetchers follow so many side by side.
  // Misses rise gradually as a cache fills: around this share of its size, and by this factor to either side.
  double usable_share = 0.72;
  double usable_spread = 1.31;
  double written_line_factor = 1.5;
  double other_core_factor = 2;  ///< For a line that another thread has written.
  /// Memory and arithmetic overlap, but this share of the shorter one remains.
  double unhidden_share = 0.3;
  // The stall for a line of cold weights, without and with a software prefetch.
  double cold_line_cycles = 16;
  double prefetched_line_cycles = 3;

  // Threads.
  double call_cycles = 30;
  double fork_cycles = 2300;
  double barrier_cycles = 1200;
  double chunk_cycles = 200;
};

void list_parameters(auto& object, const auto& field) {
  HONE_FIELDS(load_ports, store_ports, issue_width, second_port_share, overlapped_chain_steps, step_operations,
              guard_operations, unaligned_loads, spill_slowdown, tile_cycles, slow_code_operations,
              inner_loop_cycles, guarded_loop_cycles, outer_loop_cycles, mispredicted_exit_cycles,
              unpredictable_trips, l1_miss_cycles, l2_miss_cycles, l3_miss_cycles, l1_run_cycles, l2_run_cycles,
              l3_run_cycles, short_run_share, followed_runs, usable_share, usable_spread, written_line_factor,
              other_core_factor, unhidden_share, cold_line_cycles, prefetched_line_cycles, call_cycles, fork_cycles,
              barrier_cycles, chunk_cycles)
}

}  // namespace hone
