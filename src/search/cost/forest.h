#pragma once

#include "search/cost/nest_features.h"

namespace hone {

/// Boosted trees that give, for each nest, the logarithm of the factor by which its expected time is off.
///
/// XGBoost grows them, but a search scores thousands of candidates a few at a time, and XGBoost's own predictor
/// costs more to call than the trees do to walk. So each is kept as a complete binary tree in flat arrays.
struct Forest {
  int depth = 0;
  std::vector<std::uint8_t> columns;  ///< For each inner node of each tree, level by level.
  std::vector<float> thresholds;      ///< Likewise. A smaller value goes left.
  std::vector<float> leaves;

  /// Multiplies each nest's cycles by its factor.
  void correct(NestFeatures& candidate) const;
};

struct TimedNests {
  const NestFeatures* features = nullptr;
  double cycles = 0;  ///< As measured.
  u64 task = 0;       ///< Only the candidates of one task are ranked against each other.
};

struct Boosting {
  int trees = 0;
  int depth = 0;
  double learning_rate = 0;
  double least_leaf_weight = 0;  ///< In candidates that are about as fast as their task's best.
  u64 seed = 0;
};

/// How far predictions are from ranking each task's candidates as their timings do.
struct RankingLoss {
  /// It takes the logarithms of the cycles, for each candidate.
  RankingLoss(std::span<const TimedNests> timings, std::span<const double> predicted);

  double loss = 0;
  std::vector<double> gradients;  ///< By each prediction.
  std::vector<double> weights;
};

/// Learns what is wrong with the cycles that the candidates have now.
Forest fit_forest(std::span<const TimedNests> timings, const Boosting& boosting);

}  // namespace hone
