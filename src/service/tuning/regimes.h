#pragma once

#include <vector>

#include "support/arithmetic.h"

namespace hone {

/// One schedule's times at some sizes, in the order of their work.
struct SurveyedTimes {
  u64 weights_layout = 0;
  std::vector<double> seconds;
};

/// For each of those sizes, which schedule is to serve it. They all have one layout of the weights, and the
/// weighted sum of the logarithms of their times is least, with a price for each change from one to another.
std::vector<int> choose_regimes(const std::vector<SurveyedTimes>& schedules, const std::vector<double>& weights,
                                bool may_change);

}  // namespace hone
