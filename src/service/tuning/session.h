#pragma once

#include <set>

#include "search/policy/policy.h"
#include "service/tuning/claims.h"
#include "service/tuning/job_plan.h"
#include "service/tuning/ranking.h"
#include "service/tuning/seeding.h"
#include "service/tuning/task_scheduler.h"
#include "trial/requests/model_work.h"

namespace hone {

struct Proposal {
  Trace trace;
  u64 program = 0;
  std::optional<double> score;
};

/// The decisions of one tuning job: which task (kernel) gets the next trials, what each build and run is asked to
/// do, and when the search stops. It takes the results, ranks them, and keeps the status that users see. It has no
/// clock and does no I/O, so it can be tested without actors: `now` is the job's running time, in seconds.
class Session {
 public:
  /// `earlier` is the job's initial status, or its last one if it is being taken up again.
  Session(JobPlan plan, JobStatus earlier);

  struct Round {
    int task;
    int count;
  };

  const JobPlan& plan() const { return plan_; }
  const JobStatus& status() const { return status_; }
  JobStatus& status() { return status_; }
  bool has_budget() const { return plan_.spec.seconds > 0 || plan_.spec.trials >= 0; }

  /// What to propose next, if anything. Those trials count as in flight until they are recorded or released.
  /// The tasks that are `choosing` have a round that is not answered yet.
  std::optional<Round> next_round(int most, double now, const std::set<int>& choosing = {});
  void release(int task, int count) { tasks_[task].in_flight -= count; }
  /// Takes the answer to a round of `asked`, and gives those that are to be tried. The rest are for `release`.
  std::vector<Proposal> accept(int task, int asked, std::vector<Proposal> round, Claims& claims);
  /// For a plug-in that asks to stop: the task counts as converged once it has a result.
  void settle(int task) { tasks_[task].settled = true; }
  void set_devices(int count) { devices_ = std::max(count, 1); }
  int devices() const { return devices_; }
  /// How long each of so many searches may take to choose a candidate and still keep all devices busy. 0 is no
  /// limit.
  double seconds_to_think(int searches = 1) const;
  /// The results that the task's search has not been told yet.
  std::vector<Observation> take_observations(int task) { return std::exchange(tasks_[task].untold, {}); }
  /// Decisions of a similar task that are worth a trial.
  std::optional<Trace> take_seed(int task);
  void charge(int task, Activity activity, double seconds);
  bool has_observations(int task) const { return !tasks_[task].untold.empty(); }

  BuildRequest build_request(int task, BuildRequest::Output output, Trace trace) const;
  RunRequest run_request(int task, RunRequest::Purpose purpose, std::vector<Artifact> artifacts) const;

  /// With no budget, a search ends once it is about as fast as this allows.
  void record_peak(double operations_per_second);
  /// The rate at which bytes come from main memory, which bounds a task whose weights are cold.
  void record_cold_bandwidth(double bytes_per_second);
  /// Which of the stored records, given best first, are to be built again to compete in this job.
  std::vector<const Record*> worth_rebuilding(int task, const std::vector<Record>& records) const;
  /// From the store: the best of earlier jobs, or one of this job's own best from before it was interrupted.
  void record_earlier(int task, TimedCandidate candidate, bool is_stored_best, double now);
  /// Rejects a build that spills more registers than the best so far. That is no trial, so `release` it.
  bool turn_away(int task, const Proposal& proposal, const Artifact& artifact);
  /// `artifacts` are those of the run's request, and empty if the build failed.
  Record record_trial(int task, const Proposal& proposal, const std::vector<Artifact>& artifacts,
                      const Measurement& measurement, double now);

  /// Why the search should end, if it should. Trials may still be in flight.
  StopReason stop_reason(double now) const;
  int in_flight() const { return sum_of<int>(tasks_, &TaskState::in_flight); }

  // For the finals.
  Ranking& ranking(int task) { return tasks_[task].ranking; }
  Record record_measurement(int task, const Trace& trace, u64 program, const Measurement& measurement);
  void disqualify(int task, u64 program, Outcome outcome, const std::string& message);
  const std::string& last_failure(int task) const { return tasks_[task].last_failure; }
  /// The search leaves this much of the budget for a task's finals, for a model's check, and within that for its
  /// timing.
  double finals_seconds(int task, double searched_seconds) const;
  double ranges_seconds(double now) const;  ///< For the finals of all kernels with run-time sizes.
  double model_check_seconds(double now) const;
  double model_timing_seconds(double now) const;

  /// `failure` is why some task has no winner, if one has none.
  void end(StopReason reason, const std::string& failure, double now);

 private:
  struct TaskState {
    Record blank;  ///< The fields that all of its records share.
    Ranking ranking;
    std::vector<Observation> untold;  ///< Results that the search has yet to be given.
    int in_flight = 0;
    bool exhausted = false;
    bool settled = false;
    std::optional<double> score_offset;  ///< A moving average of a score plus the log of the time.
    double settled_seconds = 0;          ///< The best time when it last fell by enough to matter,
    i64 settled_trials = 0;              ///< and the trials until then.
    double roofline_seconds = 0;
    double cold_read_seconds = 0;
    double first_run_seconds = 0;
    double least_predicted_seconds = 0;  ///< For the model's first choice, or 0 if unknown.
    std::string last_failure;
    std::optional<Proposal> left_to_others;
  };

  double search_deadline(double now) const;
  bool out_of_time(double now) const { return plan_.spec.seconds > 0 && now >= search_deadline(now); }
  i64 batch_limit(double now) const;
  bool converged(int task) const;
  TaskScheduler::Outlook outlook_of(int task) const;
  bool needs_first_result(int task) const;
  double predicted_seconds(int task, std::optional<double> score, const Record& result);
  void update_best(int task, double now);

  JobPlan plan_;
  JobStatus status_;
  std::vector<TaskState> tasks_;
  TaskScheduler scheduler_;
  Seeding seeding_;
  std::optional<double> score_offset_;  ///< As of a task, over the first trials of all.
  int devices_ = 1;
  i64 turns_ = 0;
  i64 disturbed_turns_ = 0;
};

}  // namespace hone
