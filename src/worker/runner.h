#pragma once

#include <list>

#include "support/stopwatch.h"
#include "worker/bench.h"

namespace hone {

/// Answers run requests in this process, which a faulty candidate may take down.
class Runner {
 public:
  RunResult run(const RunRequest& request);

 private:
  Bench& bench_for(const Source& source, bool real_values);
  Measurement baseline(const RunRequest& request);
  Measurement trial(const RunRequest& request);
  std::vector<Measurement> finals(const RunRequest& request);
  /// Loads the best so far unless it is loaded, and times it unless that was done a moment ago.
  void refresh_rival(const RunRequest& request, Bench& bench, std::vector<double>& times);

  Loader loader_;
  std::list<Bench> benches_;  ///< Most recently used first.
  Contestant candidate_;
  Contestant rival_;
  std::optional<std::tuple<i64, const Bench*, u64>> rival_identity_;
  double rival_seconds_ = 0;
  Stopwatch since_rival_timed_;
};

}  // namespace hone
