#pragma once

#include "worker/bench.h"

namespace hone {

class Compiler;
class Loader;

/// A loaded artifact with its plan and workspace. A call that passes the deadline kills the process with SIGALRM.
class Contestant {
 public:
  virtual ~Contestant() = default;

  /// Loads and prepares it, reusing the memory of the last one.
  void enter(const Artifact& artifact, Bench& bench, const RunRequest& request);
  /// Makes one call on poisoned outputs, and gives its time and what is wrong with them.
  Measurement checked_call();
  /// Adds samples to `times` for about this long, and at least one. Gives the least of them.
  double time_for(double seconds, std::vector<double>& times);

 protected:
  virtual void prepare(const Artifact& artifact) = 0;
  /// The time of a call: from just one, or if calls are known to be short, from as many as the clock needs.
  virtual double sample(double known_seconds) = 0;
  virtual void poison_outputs() { bench_->checker().poison_outputs(); }
  virtual std::optional<std::string> check_outputs() { return bench_->checker().check(); }

  Bench* bench_ = nullptr;
  int threads_ = 1;
  bool cold_cache_ = false;
  bool cold_plan_ = false;

 private:
  double deadline_seconds_ = 0;
};

std::unique_ptr<Contestant> make_cpu_contestant(Loader& loader);
std::unique_ptr<Contestant> make_gpu_contestant(const cuda::Device& device);
std::unique_ptr<Contestant> make_emulated_contestant(Compiler& compiler, const Processor& processor);

}  // namespace hone
