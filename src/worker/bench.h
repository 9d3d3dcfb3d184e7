#pragma once

#include "check/checker.h"
#include "measure/measurement.h"
#include "worker/guarded_buffer.h"
#include "worker/loader.h"

namespace hone {

/// One kernel's arguments with their reference results, kept from trial to trial.
class Bench {
 public:
  /// With real values, buffers start at a guard page. Otherwise they end at one, so both ends get tried.
  Bench(const Source& kernel_source, bool with_real_values);

  const Source source;
  const bool real_values;

  const Kernel& kernel() const { return kernel_; }
  void** arguments() { return arguments_.data(); }
  Checker& checker() { return *checker_; }
  GuardedBuffer::Edge edge() const { return real_values ? GuardedBuffer::Edge::start : GuardedBuffer::Edge::end; }
  size_t bytes() const;
  void flush() const;

 private:
  Kernel kernel_;
  std::vector<GuardedBuffer> buffers_;
  std::vector<void*> arguments_;
  std::unique_ptr<Checker> checker_;
};

/// A loaded artifact with its plan and workspace. A call that passes the deadline kills the process with SIGALRM.
class Contestant {
 public:
  /// Loads and prepares it, reusing the memory of the last one.
  void enter(Loader& loader, const Artifact& artifact, Bench& bench, const RunRequest& request);
  /// Makes one call on poisoned outputs, and gives its time and what is wrong with them.
  Measurement checked_call();
  /// Adds samples to `times` for about this long, and at least one. Gives the least of them.
  double time_for(double seconds, std::vector<double>& times);

 private:
  double time_calls(i64 calls);

  LoadedCode code_;
  GuardedBuffer plan_;
  GuardedBuffer workspace_;
  Bench* bench_ = nullptr;
  int threads_ = 1;
  bool cold_cache_ = false;
  double deadline_seconds_ = 0;
};

}  // namespace hone
