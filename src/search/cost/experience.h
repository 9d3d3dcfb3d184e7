#pragma once

#include <map>
#include <mutex>

#include "search/cost/cost_model.h"
#include "search/cost/forest.h"

namespace hone {

/// What timings on this machine add to the trained model. A job's tasks share one, which starts with the database's
/// latest timings of other kernels. Any thread may use it.
class Experience {
 public:
  /// A task's first timings are those of the model's favourites, and so say most about its mistakes.
  static constexpr int timings_per_task = 16;

  /// `task` is any number that tells its candidates from those of other tasks.
  void add(u64 task, const NestFeatures& nests, double seconds);
  /// Null unless there is a good deal more to learn from than the last time.
  CostModel::Training begin_training();
  /// It has no trees until there has been a training.
  std::shared_ptr<const Forest> forest() const;

 private:
  struct Timing {
    u64 task = 0;
    NestFeatures nests;
    double seconds = 0;
  };
  static Forest train(const std::vector<Timing>& timings);

  mutable std::mutex mutex_;
  std::vector<Timing> timings_;
  std::map<u64, int> counts_;
  size_t trained_on_ = 0;
  std::shared_ptr<const Forest> forest_ = std::make_shared<const Forest>();
};

}  // namespace hone
