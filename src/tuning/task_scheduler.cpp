#include "tuning/task_scheduler.h"

#include <algorithm>

namespace hone {
namespace {

constexpr i64 shortest_slice = 2;
constexpr i64 longest_slice = 8;
/// A roofline is only an estimate, so a task at its own is still thought to have this share to gain.
constexpr double least_headroom = 0.02;
/// After this many trials in vain, half of the headroom is thought out of reach.
constexpr double halving_trials = 60;
/// A task counts for at least this much of the average one, so that a small kernel beside a large one is still
/// tuned.
constexpr double least_importance = 0.1;
constexpr double least_trial_seconds = 1e-3;

/// By how much the whole job is expected to speed up for each further second spent on the task. A search gains
/// about as much each time that its length doubles, so this is what is left to gain over the time spent.
double gradient_of(const TaskScheduler::Outlook& outlook, double average_seconds) {
  const TaskStatus& task = *outlook.status;
  const double importance = std::max(task.total_seconds(), least_importance * average_seconds);
  const double headroom = std::max(1 - outlook.roofline_seconds / task.best_seconds, least_headroom);
  const double hope = halving_trials / (halving_trials + static_cast<double>(outlook.trials_without_gain));
  const auto trials = static_cast<double>(std::max<i64>(task.trials, 1));
  const double trial_seconds = std::max(task.tuning_seconds / trials, least_trial_seconds);
  const double effort = trials + static_cast<double>(task.preloaded + outlook.in_flight + longest_slice);
  return importance * headroom * hope / (effort * trial_seconds);
}

}  // namespace

int TaskScheduler::next(std::span<const Outlook> open, int trials) {
  if (trials_left_ <= 0 || std::ranges::count(open, current_, &Outlook::task) == 0) {
    double average_seconds = 0;
    for (const Outlook& outlook : open) average_seconds += outlook.status->total_seconds() / count_of(open);
    const auto gradient = [&](const Outlook& outlook) { return gradient_of(outlook, average_seconds); };
    auto chosen = by_gradient_ ? std::ranges::max_element(open, {}, gradient)
                               : std::ranges::upper_bound(open, current_, {}, &Outlook::task);
    if (chosen == open.end()) chosen = open.begin();
    current_ = chosen->task;
    // The first trials gain by far the most, so every task gets those soon.
    trials_left_ = std::clamp(chosen->status->trials + chosen->in_flight, shortest_slice, longest_slice);
  }
  trials_left_ -= trials;
  return current_;
}

}  // namespace hone
