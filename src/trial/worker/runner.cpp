// Checks and times candidates. A trial makes one checked call, and then times short turns. A machine's speed
// drifts, so a candidate that may win takes turns with the best so far, and the search compares the two times.
#include "trial/worker/runner.h"

#include <llvm/ADT/ScopeExit.h>

#include <algorithm>
#include <cmath>

#include "support/quantile.h"
#include "trial/worker/finals.h"
#include "trial/worker/placement.h"
#include "trial/worker/survey.h"

namespace hone {
namespace {

constexpr size_t kept_bench_bytes = 256 << 20;
constexpr size_t kept_benches = 512;
/// A job uses one bench for its kernel, and one for each of its two probes.
constexpr size_t benches_of_a_job = 3;
constexpr size_t reported_times = 16;
constexpr double turn_seconds = 1.2e-3;
constexpr double baseline_seconds = 25e-3;
/// A candidate gets further turns beside the best so far while it may be the faster one.
constexpr int most_turns = 3;

}  // namespace

RunResult Runner::run(const RunRequest& request) {
  RunResult result;
  try {
    if (!best_so_far_) {
      candidate_ = make_loaded(request);
      best_so_far_ = make_loaded(request);
    }
    if (request.purpose == RunRequest::Purpose::survey) {
      result.measurements = request.estimated && !is_checkable(request.processor)
                                ? std::vector(request.artifacts.size(), Measurement{.checked = false})
                                : hold_survey(request, [&] { return make_checkable(request); });
    } else if (request.estimated) {
      result.measurements = estimates(request);
    } else if (request.purpose == RunRequest::Purpose::finals) {
      result.measurements = finals(request);
    } else {
      result.measurements = {request.purpose == RunRequest::Purpose::trial ? trial(request) : baseline(request)};
    }
  } catch (const std::exception& error) {
    result.measurements = {{Outcome::crash, error.what()}};
    result.spoils_runner = dynamic_cast<const cuda::DriverError*>(&error) != nullptr;
  }
  for (Measurement& each : result.measurements) {
    if (each.times.size() <= reported_times) continue;
    // A stored time is checked against its samples, so the fastest sample must be kept.
    std::iter_swap(each.times.begin() + reported_times - 1,
                   std::min_element(each.times.begin() + reported_times - 1, each.times.end()));
    each.times.resize(reported_times);
  }
  return result;
}

std::unique_ptr<LoadedCandidate> Runner::make_loaded(const RunRequest& request) {
  if (request.gpu >= 0) return make_gpu_candidate(device_ ? *device_ : device_.emplace(request.gpu));
  if (!loader_) bind_threads_to_cores();
  return make_cpu_candidate(loader_ ? *loader_ : loader_.emplace());
}

std::unique_ptr<LoadedCandidate> Runner::make_checkable(const RunRequest& request) {
  const bool is_native = !request.estimated || request.processor.architecture() == Architecture::x86;
  return is_native ? make_loaded(request) : make_emulated_candidate(compiler_, request.processor);
}

Bench& Runner::bench_for(const RunRequest& request, bool real_values) {
  const auto known = std::ranges::find_if(
      benches_, [&](const Bench& b) { return b.source == request.source && b.real_values == real_values; });
  if (known != benches_.end()) {
    benches_.splice(benches_.begin(), benches_, known);
  } else {
    size_t bytes = 0;
    size_t count = 0;
    benches_.remove_if([&](const Bench& bench) {
      bytes += bench.bytes();
      // A job's small probes come between its trials, and a large bench takes seconds to make again.
      const bool is_in_use = request.purpose == RunRequest::Purpose::baseline && bench.owner == request.owner &&
                             count < benches_of_a_job;
      return bench.real_values || ++count > kept_benches || (bytes > kept_bench_bytes && !is_in_use);
    });
    best_so_far_identity_.reset();
    benches_.emplace_front(request.source, real_values, request.threads);
  }
  benches_.front().owner = request.owner;
  if (request.purpose != RunRequest::Purpose::baseline)
    benches_.front().prepare_checks(request.check_effort * usual_check_work);
  return benches_.front();
}

Measurement Runner::baseline(const RunRequest& request) {
  candidate_->enter(request.artifacts.at(0), bench_for(request, false), request);
  Measurement measurement;
  measurement.seconds = candidate_->time_for(baseline_seconds * std::sqrt(request.check_effort), measurement);
  return measurement;
}

std::vector<Measurement> Runner::estimates(const RunRequest& request) {
  std::vector<Measurement> measurements;
  for (const Artifact& artifact : request.artifacts) {
    Measurement& measurement = measurements.emplace_back(Measurement{.checked = false});
    if (is_checkable(request.processor)) {
      const auto loaded = make_checkable(request);
      loaded->enter(artifact, bench_for(request, request.purpose == RunRequest::Purpose::finals), request);
      measurement = loaded->checked_call();
    }
    if (measurement.outcome == Outcome::ok) measurement.seconds = artifact.estimated_seconds;
  }
  return measurements;
}

void Runner::refresh_best_so_far(const RunRequest& request, Bench& bench, Measurement& best_so_far) {
  const std::tuple<i64, const Bench*, u64> identity{request.owner, &bench, request.artifacts[1].program};
  const bool is_new = best_so_far_identity_ != identity;
  if (is_new) {
    best_so_far_identity_.reset();
    best_so_far_->enter(request.artifacts[1], bench, request);
    best_so_far_identity_ = identity;
  }
  if (!is_new && !is_best_so_far_disturbed_ &&
      since_best_so_far_timed_.seconds() < 0.08 + 8 * best_so_far_seconds_ * request.artifacts[1].fraction)
    return;
  best_so_far_seconds_ = best_so_far_->time_for(2 * turn_seconds, best_so_far);
  since_best_so_far_timed_ = {};
}

Measurement Runner::trial(const RunRequest& request) {
  Bench& bench = bench_for(request, false);
  candidate_->enter(request.artifacts.at(0), bench, request);
  Measurement measurement = candidate_->checked_call();
  if (measurement.outcome != Outcome::ok) return measurement;

  // The checked call starts with cold caches and sleeping threads, which matters little once it is long.
  const double first = measurement.seconds;
  const double fraction = request.artifacts[0].fraction;
  const bool is_long = first * fraction > long_call_seconds;
  const bool is_undisturbed = !measurement.is_disturbed();
  const bool far_behind = is_undisturbed && request.best_so_far_seconds > 0 &&
                          first > 2e-3 / fraction + (is_long ? 2 : 4) * request.best_so_far_seconds;
  // The first call of a slice may be the first to touch its pages.
  if (far_behind || (is_long && is_undisturbed && measurement.checked)) {
    measurement.times = {first};
  } else {
    measurement.turns = measurement.disturbed_turns = 0;
    measurement.seconds = candidate_->time_for(turn_seconds, measurement);
  }
  if (request.artifacts.size() == 1 || far_behind) return measurement;
  const bool far_ahead = request.best_so_far_seconds * request.artifacts[1].fraction > long_call_seconds &&
                         measurement.seconds < 0.5 * request.best_so_far_seconds;
  if (far_ahead) return measurement;

  Measurement best_so_far;
  refresh_best_so_far(request, bench, best_so_far);
  for (int turn = 0; turn < most_turns; ++turn) {
    // The fewer its samples, the further behind a good candidate may seem.
    const double noise_margin =
        turn + 1 == most_turns ? 0 : 0.12 / std::sqrt(measurement.times.size()) / (turn + 1);
    if (measurement.seconds > (1 + noise_margin) * best_so_far_seconds_) break;
    // One disturbed turn of the best so far must not flatter the candidate, so its recent best counts too.
    best_so_far_seconds_ = std::min(best_so_far_seconds_, best_so_far_->time_for(turn_seconds, best_so_far));
    measurement.seconds = std::min(measurement.seconds, candidate_->time_for(turn_seconds, measurement));
    if (is_long) break;
  }
  // If another program took the cores from the best so far, its time is no measure of the machine's speed.
  is_best_so_far_disturbed_ = best_so_far.is_disturbed();
  if (is_best_so_far_disturbed_) return measurement;
  measurement.best_so_far_seconds = best_so_far_seconds_;
  if (!best_so_far.times.empty()) measurement.best_so_far_median = median_of(std::move(best_so_far.times));
  return measurement;
}

std::vector<Measurement> Runner::finals(const RunRequest& request) {
  const Stopwatch watch;
  Bench& bench = bench_for(request, !request.first_check);
  // Extreme values are written over its inputs.
  const auto discard = llvm::make_scope_exit([&] {
    best_so_far_identity_.reset();
    benches_.pop_front();
  });
  return hold_finals(request, bench, [&] { return make_loaded(request); }, watch);
}

}  // namespace hone
