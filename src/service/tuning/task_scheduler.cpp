#include "service/tuning/task_scheduler.h"

#include "support/ranges.h"

namespace hone {
namespace {

constexpr i64 shortest_slice = 2;
constexpr i64 longest_slice = 8;
/// The roofline is only an estimate, so a task that has reached it is still assumed to have this share to gain.
constexpr double least_headroom = 0.02;
/// After this many trials without a gain, the expected gain is halved.
constexpr double halving_trials = 60;
/// A kernel counts for at least this much of the average one, so that a small one beside a large one is still
/// tuned.
constexpr double least_share = 0.1;
constexpr double least_trial_seconds = 1e-3;

/// By how much the whole job is expected to speed up for each further second spent on the task. A search gains
/// about as much each time that its length doubles, so this is what is left to gain over the time spent.
double gradient_of(const TaskScheduler::Outlook& outlook, double least_importance, double usual_trial_seconds) {
  const TaskStatus& task = *outlook.status;
  const double importance = std::max(task.total_seconds(), least_importance);
  const double headroom = std::max(1 - outlook.roofline_seconds / task.best_seconds, least_headroom);
  const double hope = halving_trials / (halving_trials + static_cast<double>(outlook.trials_without_gain));
  // A task's first trials include one-off set-up, so further trials are priced at the average of all tasks.
  const auto untimed_trials = static_cast<double>(task.preloaded + outlook.in_flight + longest_slice);
  return importance * headroom * hope / (task.tuning_seconds + untimed_trials * usual_trial_seconds);
}

}  // namespace

int TaskScheduler::next(std::span<const Outlook> open, int trials) {
  if (trials_left_ <= 0 || std::ranges::count(open, current_, &Outlook::task) == 0) {
    const auto sum = [&](auto figure) {
      return sum_of(open,
                    [&](const Outlook& each) { return static_cast<double>(std::invoke(figure, *each.status)); });
    };
    const double least_importance = for_model_ ? 0 : least_share * sum(&TaskStatus::total_seconds) / count_of(open);
    const double trial_seconds =
        std::max(sum(&TaskStatus::tuning_seconds) / (sum(&TaskStatus::trials) + 1), least_trial_seconds);
    const auto gradient = [&](const Outlook& outlook) {
      return gradient_of(outlook, least_importance, trial_seconds);
    };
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
