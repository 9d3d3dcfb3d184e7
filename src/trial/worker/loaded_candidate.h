#pragma once

#include "support/wait_meter.h"
#include "trial/worker/bench.h"

namespace hone {

class Compiler;
class Loader;

/// A call this long is a good sample by itself, and repeating it would use up the budget.
constexpr double long_call_seconds = 20e-3;

/// A loaded artifact with its buffers. A call that passes the deadline kills the process with SIGALRM.
class LoadedCandidate {
 public:
  virtual ~LoadedCandidate() = default;

  /// Loads and prepares it, reusing the memory of the last one.
  void enter(const Artifact& artifact, Bench& bench, const RunRequest& request);
  /// Makes one call on poisoned outputs, and gives its time and what is wrong with them. A slice is only timed.
  /// Here and below, its times are those that the whole would take.
  Measurement checked_call();
  /// Adds samples to the measurement for about this long, and at least one. A turn in which other programs took the
  /// cores is taken again, a few times. Gives the least of the new samples.
  double time_for(double seconds, Measurement& measurement);

 protected:
  virtual void prepare(const Artifact& artifact) = 0;
  /// The time of a call: from just one, or if calls are known to be short, from as many as the clock needs.
  virtual double sample(double known_seconds) = 0;
  virtual void poison_outputs() { bench_->checker().poison_outputs(); }
  virtual std::optional<std::string> check_outputs() { return bench_->checker().check(); }

  /// False for a GPU, which has a clock of its own, and for an emulator, whose times mean nothing.
  virtual bool is_timed_on_the_cores() const { return false; }

  Bench* bench_ = nullptr;
  int threads_ = 1;
  bool cold_cache_ = false;
  bool cold_weights_ = false;

 private:
  void count_turn(Measurement& measurement, const std::function<void()>& turn);
  void take_turn(double seconds, std::vector<double>& times);

  double deadline_seconds_ = 0;
  double fraction_ = 1;
  WaitMeter meter_;
};

std::unique_ptr<LoadedCandidate> make_cpu_candidate(Loader& loader);
std::unique_ptr<LoadedCandidate> make_gpu_candidate(const cuda::Device& device);
std::unique_ptr<LoadedCandidate> make_emulated_candidate(Compiler& compiler, const Processor& processor);

}  // namespace hone
