#pragma once

#include <atomic>

#include "actors/ask.h"
#include "actors/job_table.h"
#include "actors/targets.h"

namespace hone::actors {

/// The coordinator's actors and jobs. Its methods block, and any thread may call them.
class Node {
 public:
  /// Takes up the jobs that the database has left.
  Node(caf::actor_system& system, const Settings& settings, const std::filesystem::path& database);
  /// Stops every actor. Jobs that have not ended stay in the store.
  ~Node();

  /// Stops the jobs where they are, and abandons the work of the children.
  void shut_down();
  bool stopping() const { return stopping_; }

  caf::actor_system& system() { return system_; }
  const Services& services() const { return services_; }
  LocalExecutor& executor() { return executor_; }
  Targets& targets() { return targets_; }
  template <class Answer>
  Answer ask_store(auto request) {
    return ask<Answer>(system_, services_.store, std::move(request));
  }
  JobTable::Totals totals() { return table_->totals(); }

  /// These throw InputError for a bad request or an unknown job.
  JobPlan plan(JobSpec spec);
  /// For this very processor, whatever the target says and whichever devices there are.
  JobPlan plan_for(JobSpec spec, const Processor& wanted, const Machine& machine);
  ModelReply work_on_model(const ModelRequest& request);
  /// With no device for the job, it is emulated or else refused, unless it may wait for one.
  i64 submit(JobPlan plan, bool may_wait);
  /// Whether a device for it is here now.
  bool can_run(JobPlan plan) { return table_->place(plan).empty(); }
  JobStatus status(i64 job, double wait_seconds);
  void pause(i64 job);
  void resume(i64 job);
  void cancel(i64 job);

  std::vector<JobStatus> jobs();

  /// Is called when the list of invited workers has changed. Set it before clients are served.
  std::function<void()> recheck_workers = [] {};

 private:
  void load_jobs();
  /// Stores a new state for a job that has no actor. False if it has ended meanwhile.
  bool change_state(i64 job, JobState state);

  caf::actor_system& system_;
  int most_jobs_;
  std::shared_ptr<JobTable> table_;
  Services services_;
  LocalExecutor executor_;
  Targets targets_;
  std::mutex steering_;  ///< One change to the queue at a time, so that the store and the table agree.
  std::atomic<bool> stopping_ = false;
};

}  // namespace hone::actors
