#pragma once

#include "service/dispatch/offer.h"
#include "service/tuning/job_plan.h"

namespace hone {

/// The jobs that have not ended. It decides where each is timed, and which of them run.
class JobQueue {
 public:
  struct Entry {
    JobPlan plan;
    JobStatus status;
    bool held = false;  ///< By its user.
    bool running = false;
  };

  explicit JobQueue(int most_running) : most_running_(most_running) {}

  std::map<i64, Entry> jobs;
  std::vector<Offer> devices;
  bool has_builders = false;
  bool has_cuda_builders = false;

  /// Moves a plan for a named processor or a GPU to the machine that suits it best. Gives why none can run it, or
  /// nothing.
  std::string place(JobPlan& plan, const JobStatus& status) const;
  /// For each job, why it is to wait, or nothing if it is to run.
  std::map<i64, std::string> decide();

 private:
  std::string find_emulator(JobPlan& plan) const;
  std::string find_device(JobPlan& plan, const JobStatus& status) const;

  int most_running_;
};

}  // namespace hone
