#pragma once

#include <span>

#include "search/cost/prior.h"

namespace hone {

/// A candidate as the sum of its nests. Sizes are given relative to the target's registers, vectors and caches, and
/// no column tells one kernel's axes from another's. So what is learned on one kernel or processor carries to the
/// next.
struct NestFeatures {
  std::vector<float> values;   ///< A row for each nest that runs in a call.
  std::vector<double> cycles;  ///< What each is expected to take. Their sum is the whole call.

  int width() const { return cycles.empty() ? 0 : count_of(values) / count_of(cycles); }
  const float* row(size_t nest) const { return values.data() + nest * width(); }
  double total_cycles() const { return std::reduce(cycles.begin(), cycles.end()); }
};

/// Empty for a GPU.
NestFeatures nest_features(const LoopTree& tree, const Estimate& estimate, const Target& target);

/// The names of a row's columns.
std::vector<std::string> nest_feature_names();

}  // namespace hone
