#pragma once

#include "support/process.h"
#include "trial/requests/measurement.h"

namespace hone {

/// Asked while a child works. True kills it, and the request comes back as dropped.
using Abandon = std::function<bool()>;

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
  explicit RunnerProcess(const std::filesystem::path& program) : child_(program, {}) {}
  RunResult run(const RunRequest& request, const Abandon& abandon);

 private:
  ChildProcess child_;
};

}  // namespace hone
