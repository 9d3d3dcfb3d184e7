#pragma once

#include <list>

#include "backend/cpu/compiler.h"
#include "support/stopwatch.h"
#include "trial/worker/loaded_candidate.h"
#include "trial/worker/loader.h"

namespace hone {

/// Answers run requests in this process, which a faulty candidate may take down. It serves one device, that of its
/// first request.
class Runner {
 public:
  RunResult run(const RunRequest& request);

 private:
  std::unique_ptr<LoadedCandidate> make_loaded(const RunRequest& request);
  /// The same, or one in an emulator where the request's code cannot run here.
  std::unique_ptr<LoadedCandidate> make_checkable(const RunRequest& request);
  Bench& bench_for(const RunRequest& request, bool real_values);
  Measurement baseline(const RunRequest& request);
  Measurement trial(const RunRequest& request);
  std::vector<Measurement> finals(const RunRequest& request);
  std::vector<Measurement> estimates(const RunRequest& request);
  /// Loads the best so far unless it is loaded, and times it unless that was done a moment ago.
  void refresh_best_so_far(const RunRequest& request, Bench& bench, Measurement& best_so_far);

  std::optional<Loader> loader_;
  Compiler compiler_;
  std::optional<cuda::Device> device_;
  std::list<Bench> benches_;  ///< Most recently used first.
  std::unique_ptr<LoadedCandidate> candidate_;
  std::unique_ptr<LoadedCandidate> best_so_far_;
  std::optional<std::tuple<i64, const Bench*, u64>> best_so_far_identity_;
  double best_so_far_seconds_ = 0;
  bool is_best_so_far_disturbed_ = false;
  Stopwatch since_best_so_far_timed_;
};

}  // namespace hone
