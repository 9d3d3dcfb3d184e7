#pragma once

#include <span>

#include "schedule/schedule.h"

namespace hone {

/// Splits the iterations into `chunks`, and gives the largest chunk's work over the mean. Tail tiles weigh less.
double imbalance(std::span<const Loop> parallel_loops, const std::vector<i64>& extents, int chunks);

/// The fewest outer spatial loops that, run in parallel, give even chunks. 0 if there is no spatial loop.
/// With `even_at_least`, that includes the least length of each axis that varies.
int loops_to_share(const Stage& stage, int chunks, bool even_at_least = false);

}  // namespace hone
