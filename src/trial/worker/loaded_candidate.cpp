#include "trial/worker/loaded_candidate.h"

#include <sys/time.h>

#include <algorithm>
#include <cmath>

#include "support/stopwatch.h"

namespace hone {
namespace {

/// After another program has run, the first calls find their weights and outputs in the wrong caches.
constexpr double needs_warming_seconds = 5e-3;
/// Another program's time slice lasts a few milliseconds, so a short turn soon falls between two. A long one never
/// does.
constexpr int most_retakes = 3;
constexpr double longest_retaking_seconds = 40e-3;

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

void LoadedCandidate::enter(const Artifact& artifact, Bench& bench, const RunRequest& request) {
  bench_ = &bench;
  threads_ = request.threads;
  cold_cache_ = request.cold_cache;
  cold_weights_ = request.cold_cache || request.cold_weights;
  deadline_seconds_ = request.deadline_seconds;
  fraction_ = artifact.fraction;
  // Work done ahead of time may well take longer than a call.
  const Deadline deadline(60 + 20 * deadline_seconds_);
  prepare(artifact);
}

void LoadedCandidate::count_turn(Measurement& measurement, const std::function<void()>& turn) {
  if (!is_timed_on_the_cores()) return turn();
  ++measurement.turns;
  if (meter_.is_disturbed(turn)) ++measurement.disturbed_turns;
}

Measurement LoadedCandidate::checked_call() {
  Measurement measurement{.checked = fraction_ >= 1};
  if (measurement.checked) poison_outputs();
  count_turn(measurement, [&] {
    const Deadline deadline(deadline_seconds_);
    measurement.seconds = sample(INFINITY) / fraction_;
  });
  if (!measurement.checked) return measurement;
  if (std::optional<std::string> fault = check_outputs()) return {Outcome::wrong, std::move(*fault)};
  return measurement;
}

void LoadedCandidate::take_turn(double seconds, std::vector<double>& times) {
  const Deadline deadline(5 + seconds + 3 * deadline_seconds_);
  const Stopwatch watch;
  double least = sample(INFINITY);
  const size_t before = times.size();
  if (least > needs_warming_seconds) times.push_back(least / fraction_);
  while (times.size() == before || watch.seconds() < seconds) {
    const double taken = sample(cold_cache_ ? INFINITY : least);
    least = std::min(least, taken);
    times.push_back(taken / fraction_);
  }
}

double LoadedCandidate::time_for(double seconds, Measurement& measurement) {
  const auto before = static_cast<i64>(measurement.times.size());
  const Stopwatch watch;
  for (int retakes = 0;; ++retakes) {
    const int disturbed = measurement.disturbed_turns;
    count_turn(measurement, [&] { take_turn(seconds, measurement.times); });
    if (measurement.disturbed_turns == disturbed || retakes == most_retakes ||
        watch.seconds() > longest_retaking_seconds)
      break;
  }
  return *std::min_element(measurement.times.begin() + before, measurement.times.end());
}

}  // namespace hone
