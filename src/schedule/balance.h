#pragma once

#include <span>

#include "schedule/schedule.h"

namespace hone {

/// The largest of `chunks` shares of the loops' iterations, over the mean share. Short tiles count for what they
/// hold.
double imbalance(std::span<const Loop> parallel_loops, const std::vector<i64>& extents, int chunks);

/// How many spatial loops to share so that the chunks come out even, and no more. 0 if there is none.
int loops_to_share(const Stage& stage, int chunks);

}  // namespace hone
