#pragma once

#include "actors/ask.h"
#include "actors/spawn.h"
#include "tests/support/kernels.h"

namespace hone::test {

/// The real actors, around whatever builds and runs a test gives them.
class Rig {
 public:
  static constexpr int credits = 6;

  Rig(const std::function<BuildResult(const BuildRequest&)>& build,
      const std::function<RunResult(const RunRequest&)>& run);
  ~Rig();
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  actors::JobActor start(const JobSpec& spec, const Processor& processor);
  /// Waits for the job to exit, and gives what it stored.
  JobStatus finish(const actors::JobActor& job, i64 id);
  std::vector<Record> records(i64 job);
  int credits_in_use();

 private:
  struct Config : caf::actor_system_config {
    Config() { actors::configure(*this); }
  };

  ScratchFolder folder_;
  Config config_;
  caf::actor_system system_{config_};
  actors::Services services_;
  bool enrolled_ = false;
};

}  // namespace hone::test
