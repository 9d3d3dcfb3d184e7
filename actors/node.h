#pragma once

#include <mutex>
#include <set>

#include "actors/spawn.h"

namespace hone::actors {

/// This machine's actors and running jobs. Its methods block, and any thread may call them.
class Node {
 public:
  /// `programs` is the folder of hone-builder and hone-runner.
  Node(caf::actor_system& system, const std::filesystem::path& database, const std::filesystem::path& programs);
  /// Stops every actor. Jobs that have not ended stay in the store.
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Stops the jobs where they are, and abandons the work of the children.
  void shut_down();
  bool stopping();

  caf::actor_system& system() { return system_; }
  const Services& services() const { return services_; }
  const Host& host() const { return host_; }
  /// An LLVM CPU name, or empty for this machine's. Throws InputError.
  Processor processor(const std::string& name);
  /// Throws InputError, or std::runtime_error if the build fails.
  BuildResult build(BuildRequest request);

  /// These throw InputError for a bad request or an unknown job.
  JobPlan plan(JobSpec spec);
  i64 submit(const JobPlan& plan);
  JobStatus status(i64 job, double wait_seconds);
  void cancel(i64 job);

  std::vector<JobStatus> jobs();
  void resume_jobs();
  int running_jobs();

 private:
  struct Shared;

  void start(JobPlan plan, JobStatus status);
  JobActor find(i64 job);

  caf::actor_system& system_;
  Host host_;
  Services services_;
  std::vector<caf::actor> actors_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace hone::actors
