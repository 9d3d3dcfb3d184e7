#pragma once

#include "support/process.h"
#include "trial/requests/measurement.h"

namespace hone {

/// Asked while a child works. True kills it, and the request comes back as dropped.
using Abandon = std::function<bool()>;

/// Gives each thread a core of its own, whatever the daemon's environment says.
inline std::vector<std::string> timing_environment() {
  return {"OMP_PROC_BIND=spread", "OMP_PLACES=cores", "OMP_DYNAMIC=false", "OMP_THREAD_LIMIT=4096"};
}

/// Builds in a `hone-builder` process, so that a compiler's crash or hang costs one trial.
class BuilderProcess {
 public:
  explicit BuilderProcess(const std::filesystem::path& program) : child_(program, {}) {}
  BuildResult build(const BuildRequest& request, const Abandon& abandon);

 private:
  ChildProcess child_;
};

/// Runs in a `hone-runner` process, likewise.
class RunnerProcess {
 public:
  explicit RunnerProcess(const std::filesystem::path& program, bool for_gpu = false);
  RunResult run(const RunRequest& request, const Abandon& abandon);

 private:
  ChildProcess child_;
};

}  // namespace hone
