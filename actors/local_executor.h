#pragma once

#include "actors/spawn.h"
#include "service/config/settings.h"

namespace hone::actors {

/// This machine's executor, with its child processes.
class LocalExecutor {
 public:
  /// Throws std::runtime_error if no builder works.
  LocalExecutor(caf::actor_system& system, const Settings& settings);
  ~LocalExecutor();

  const ExecutorActor& actor() const { return actor_; }
  const Offer& offer() const { return offer_; }
  const std::filesystem::path& programs() const { return programs_; }
  const CudaSupport& cuda() const { return cuda_; }

  /// Builds here, for no job, and waits for it. Throws InputError, or std::runtime_error if the build fails.
  BuildResult build(BuildRequest request);
  /// An LLVM CPU name and triple, each empty for this machine's. Throws InputError.
  Processor processor(const std::string& name, const std::string& triple = "");
  void withdraw(i64 owner);

 private:
  caf::actor_system& system_;
  std::filesystem::path programs_;
  ExecutorActor actor_;
  Offer offer_;
  CudaSupport cuda_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Processor> processors_;
};

}  // namespace hone::actors
