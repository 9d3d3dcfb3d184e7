#include "search/cost/experience.h"

#include <cmath>

#include "support/quantile.h"

namespace hone {
namespace {

/// With fewer, the trees would learn the habits of single kernels, which each task's own model does better.
constexpr size_t fewest_tasks = 8;
constexpr size_t fewest_timings = 128;
constexpr double growth_between_trainings = 1.5;
/// A few small steps, since the trained model is nearly right and these timings are few.
constexpr Boosting gentle_boosting{.trees = 32, .depth = 5, .learning_rate = 0.15, .least_leaf_weight = 10};

}  // namespace

void Experience::add(u64 task, const NestFeatures& nests, double seconds) {
  if (nests.cycles.empty()) return;
  const std::scoped_lock lock(mutex_);
  if (counts_[task]++ < timings_per_task) timings_.push_back({task, nests, seconds});
}

Forest Experience::train(const std::vector<Timing>& timings) {
  // This machine's clock is its own, and no mistake of the model's.
  const double cycles_per_second =
      median_of(mapped(timings, [](const Timing& each) { return each.nests.total_cycles() / each.seconds; }));
  const auto in_cycles = [&](const Timing& each) {
    return TimedNests{&each.nests, cycles_per_second * each.seconds, each.task};
  };
  return fit_forest(mapped(timings, in_cycles), gentle_boosting);
}

CostModel::Training Experience::begin_training() {
  const std::scoped_lock lock(mutex_);
  const bool has_grown = count_of(timings_) >= growth_between_trainings * static_cast<double>(trained_on_);
  if (counts_.size() < fewest_tasks || timings_.size() < fewest_timings || !has_grown) return nullptr;
  trained_on_ = timings_.size();
  return [this, timings = timings_]() -> CostModel::Swap {
    return [this, forest = std::make_shared<const Forest>(train(timings))] {
      const std::scoped_lock swapping(mutex_);
      forest_ = forest;
    };
  };
}

std::shared_ptr<const Forest> Experience::forest() const {
  const std::scoped_lock lock(mutex_);
  return forest_;
}

}  // namespace hone
