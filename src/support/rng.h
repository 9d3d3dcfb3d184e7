#pragma once

#include <numeric>
#include <random>
#include <span>

#include "support/arithmetic.h"

namespace hone {

/// All randomness is passed in as one of these, so a seed repeats a run.
class Rng {
 public:
  explicit Rng(u64 seed) : engine_(seed) {}

  i64 between(i64 low, i64 high) { return std::uniform_int_distribution<i64>(low, high)(engine_); }
  int below(int count) { return static_cast<int>(between(0, count - 1)); }
  double unit() { return std::uniform_real_distribution<double>()(engine_); }
  bool chance(double probability) { return unit() < probability; }
  const auto& pick(const auto& items) { return items[below(count_of(items))]; }

  /// A position, drawn in proportion to its weight.
  int weighted(std::span<const double> weights) {
    return std::discrete_distribution<int>(weights.begin(), weights.end())(engine_);
  }

  std::mt19937_64& engine() { return engine_; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace hone
