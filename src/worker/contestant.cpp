#include "worker/contestant.h"

#include <sys/time.h>

#include <algorithm>
#include <cmath>

#include "support/stopwatch.h"

namespace hone {
namespace {

/// After another program has run, the first calls find their plan and outputs in the wrong caches.
constexpr double needs_warming_seconds = 5e-3;

class Deadline {
 public:
  explicit Deadline(double seconds) { set(seconds); }
  ~Deadline() { set(0); }
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

 private:
  static void set(double seconds) {
    const auto microseconds = static_cast<i64>(std::ceil(seconds * 1e6));
    const itimerval timer{{}, {microseconds / 1'000'000, microseconds % 1'000'000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
  }
};

}  // namespace

void Contestant::enter(const Artifact& artifact, Bench& bench, const RunRequest& request) {
  bench_ = &bench;
  threads_ = request.threads;
  cold_cache_ = request.cold_cache;
  cold_plan_ = request.cold_cache || request.cold_weights;
  deadline_seconds_ = request.deadline_seconds;
  // Work done ahead of time may well take longer than a call.
  const Deadline deadline(60 + 20 * deadline_seconds_);
  prepare(artifact);
}

Measurement Contestant::checked_call() {
  poison_outputs();
  Measurement measurement;
  {
    const Deadline deadline(deadline_seconds_);
    measurement.seconds = sample(INFINITY);
  }
  if (std::optional<std::string> fault = check_outputs()) return {Outcome::wrong, std::move(*fault)};
  return measurement;
}

double Contestant::time_for(double seconds, std::vector<double>& times) {
  const Deadline deadline(5 + seconds + 3 * deadline_seconds_);
  const Stopwatch watch;
  double least = sample(INFINITY);
  const size_t before = times.size();
  if (least > needs_warming_seconds) times.push_back(least);
  while (times.size() == before || watch.seconds() < seconds) {
    times.push_back(sample(cold_plan_ ? INFINITY : least));
    least = std::min(least, times.back());
  }
  return *std::min_element(times.begin() + static_cast<i64>(before), times.end());
}

}  // namespace hone
