#pragma once

#include <array>
#include <span>
#include <string_view>

#include "service/control/job.h"

namespace hone {

inline constexpr std::array<std::string_view, 2> task_scheduler_names{"gradient", "round-robin"};

/// Decides which of a job's tasks gets the next trials. "gradient" picks the one that promises the largest gain in
/// total time for each second of tuning, as in Ansor; "round-robin" takes them in order. It stays with a task for a
/// few trials, since each change makes the device prepare that task's best program again.
class TaskScheduler {
 public:
  struct Outlook {
    int task = 0;
    const TaskStatus* status = nullptr;  ///< It has a result.
    double roofline_seconds = 0;
    i64 trials_without_gain = 0;
    int in_flight = 0;
  };

  /// For a model only the total time matters. Separate kernels each get a minimum share of the tuning.
  TaskScheduler(std::string_view name, bool for_model)
      : by_gradient_(name == task_scheduler_names[0]), for_model_(for_model) {}

  /// Chooses among the tasks still being tuned, which must be sorted and not empty, for so many trials.
  int next(std::span<const Outlook> open, int trials);

 private:
  bool by_gradient_;
  bool for_model_;
  int current_ = -1;
  i64 trials_left_ = 0;
};

}  // namespace hone
