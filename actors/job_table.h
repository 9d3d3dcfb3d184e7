#pragma once

#include <condition_variable>
#include <mutex>

#include "actors/spawn.h"
#include "service/tuning/job_queue.h"

namespace hone::actors {

/// Gives a job an actor while the queue lets it run, and holds the latest status of each. Clients read that copy,
/// so however slow they are, no job waits for them. Any thread may call it, and only `await` and `hold` block.
class JobTable : public std::enable_shared_from_this<JobTable> {
 public:
  JobTable(caf::actor_system& system, int most_running) : system_(system), queue_(most_running) {}

  /// No job starts before this.
  void open(Services services);
  /// Tells the running jobs to stop where they are, and gives their actors. None starts after this.
  std::vector<JobActor> close();

  void set_devices(std::vector<Offer> devices);
  void set_builders(const std::vector<Offer>& builders);
  /// As JobQueue::place.
  std::string place(JobPlan& plan);
  i64 largest_memory();

  void add(JobPlan plan, JobStatus status);
  /// Keeps a job from running, or lets it again.
  void set_held(i64 job, bool held);
  bool is_held(i64 job);
  /// Holds a job and waits until its actor has gone. Gives its status, or nothing if it has ended. Throws
  /// std::runtime_error if it cannot be stored.
  std::optional<JobStatus> hold(i64 job);
  /// For a job that is held, once the store has this status.
  void replace_status(const JobStatus& status);
  /// False if the job is not running, or is about to leave for another reason.
  bool cancel_running(i64 job);

  /// Waits at most so long for a job to end, and gives its status. One that has ended is not here, but in the
  /// store.
  std::optional<JobStatus> await(i64 job, double seconds);
  std::map<i64, JobStatus> statuses();

  struct Totals {
    int running = 0;
    int queued = 0;
    int paused = 0;
    i64 trials = 0;  ///< This and `spent` count from the daemon's start.
    Spent spent = JobStatus().spent;
  };
  Totals totals();

 private:
  struct Running {
    JobActor actor;
    bool suspending = false;
  };

  void reconcile(std::unique_lock<std::mutex>& lock);
  JobActor start(JobQueue::Entry& entry);
  void update(JobStatus status);
  void on_exit(i64 job, const caf::error& reason);

  caf::actor_system& system_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Services> services_;
  JobQueue queue_;
  std::map<i64, Running> running_;
  std::vector<std::pair<RecordKey, std::weak_ptr<Claims>>> claims_;
  Totals totals_;
};

}  // namespace hone::actors
