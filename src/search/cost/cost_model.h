#pragma once

#include <memory>
#include <string_view>

#include "search/cost/features.h"

namespace hone {

struct Sample {
  Features features;
  double seconds = 0;
};

/// Ranks the candidates of one task.
class CostModel {
 public:
  virtual ~CostModel() = default;

  /// Higher is faster. A difference of 0.01 stands for about one per cent.
  virtual std::vector<double> predict(const std::vector<Features>& candidates) = 0;
  /// Ignores samples whose time is not a positive, finite number.
  virtual void update(std::vector<Sample> samples) = 0;

  /// `update` in three steps, for a caller that trains on another thread. This takes the samples, and gives the
  /// training, or null if none is due. Training touches nothing of the model's, and gives the function that swaps
  /// its result in.
  using Swap = std::function<void()>;
  using Training = std::function<Swap()>;
  virtual Training begin_update(std::vector<Sample> samples) {
    update(std::move(samples));
    return nullptr;
  }
};

inline constexpr std::array<std::string_view, 5> cost_model_names{"xgboost", "xgboost-alone", "trained", "prior",
                                                                  "random"};

class Experience;

/// The tasks of a job share `experience`, and each has a seed of its own. Throws InputError for an unknown name.
std::unique_ptr<CostModel> make_cost_model(std::string_view name, u64 seed,
                                           std::shared_ptr<Experience> experience = {});
std::unique_ptr<CostModel> make_xgboost_model(u64 seed, std::shared_ptr<Experience> experience = {});

}  // namespace hone
