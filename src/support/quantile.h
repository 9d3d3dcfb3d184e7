#pragma once

#include <algorithm>
#include <vector>

#include "support/arithmetic.h"

namespace hone {

/// The value with one in `parts` of the others below it.
inline double quantile_of(std::vector<double> values, int parts) {
  const auto chosen = values.begin() + count_of(values) / parts;
  std::ranges::nth_element(values, chosen);
  return *chosen;
}

inline double median_of(std::vector<double> values) { return quantile_of(std::move(values), 2); }

}  // namespace hone
