#include "worker/runner.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

constexpr size_t kept_bench_bytes = 256 << 20;
constexpr size_t kept_benches = 512;
constexpr size_t reported_times = 16;
constexpr double turn_seconds = 1.2e-3;
constexpr double long_call_seconds = 20e-3;
/// A candidate gets further turns beside the best so far while it may be the faster one.
constexpr int most_turns = 3;

double quantile_of(std::vector<double> times, int parts) {
  const auto chosen = times.begin() + count_of(times) / parts;
  std::ranges::nth_element(times, chosen);
  return *chosen;
}

double median_of(std::vector<double> times) { return quantile_of(std::move(times), 2); }

}  // namespace

RunResult Runner::run(const RunRequest& request) {
  RunResult result;
  try {
    if (!rival_) {
      candidate_ = make_contestant(request);
      rival_ = make_contestant(request);
    }
    if (request.estimated) {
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
  for (Measurement& each : result.measurements) each.times.resize(std::min(each.times.size(), reported_times));
  return result;
}

std::unique_ptr<Contestant> Runner::make_contestant(const RunRequest& request) {
  if (request.gpu < 0) return make_cpu_contestant(loader_ ? *loader_ : loader_.emplace());
  return make_gpu_contestant(device_ ? *device_ : device_.emplace(request.gpu));
}

Bench& Runner::bench_for(const Source& source, bool real_values) {
  const auto known = std::ranges::find_if(
      benches_, [&](const Bench& b) { return b.source == source && b.real_values == real_values; });
  if (known != benches_.end()) {
    benches_.splice(benches_.begin(), benches_, known);
    return benches_.front();
  }
  size_t bytes = 0;
  size_t count = 0;
  benches_.remove_if([&](const Bench& bench) {
    bytes += bench.bytes();
    return bench.real_values || bytes > kept_bench_bytes || ++count > kept_benches;
  });
  rival_identity_.reset();
  return benches_.emplace_front(source, real_values);
}

Measurement Runner::baseline(const RunRequest& request) {
  candidate_->enter(request.artifacts.at(0), bench_for(request.source, false), request);
  Measurement measurement;
  measurement.seconds = candidate_->time_for(0.025, measurement.times) / request.artifacts[0].fraction;
  return measurement;
}

std::vector<Measurement> Runner::estimates(const RunRequest& request) {
  const bool is_native = request.processor.architecture() == Architecture::x86;
  std::vector<Measurement> measurements;
  for (const Artifact& artifact : request.artifacts) {
    Measurement& measurement = measurements.emplace_back(Measurement{.checked = false});
    if (is_checkable(request.processor)) {
      const auto contestant =
          is_native ? make_contestant(request) : make_emulated_contestant(compiler_, request.processor);
      contestant->enter(artifact, bench_for(request.source, request.purpose == RunRequest::Purpose::finals),
                        request);
      measurement = contestant->checked_call();
    }
    if (measurement.outcome == Outcome::ok) measurement.seconds = artifact.estimated_seconds;
  }
  return measurements;
}

void Runner::refresh_rival(const RunRequest& request, Bench& bench, std::vector<double>& times) {
  const std::tuple<i64, const Bench*, u64> identity{request.owner, &bench, request.artifacts[1].program};
  const bool is_new = rival_identity_ != identity;
  if (is_new) {
    rival_identity_.reset();
    rival_->enter(request.artifacts[1], bench, request);
    rival_identity_ = identity;
  }
  if (!is_new && since_rival_timed_.seconds() < 0.08 + 8 * rival_seconds_) return;
  rival_seconds_ = rival_->time_for(2 * turn_seconds, times);
  since_rival_timed_ = {};
}

Measurement Runner::trial(const RunRequest& request) {
  Bench& bench = bench_for(request.source, false);
  candidate_->enter(request.artifacts.at(0), bench, request);
  Measurement measurement = candidate_->checked_call();
  if (measurement.outcome != Outcome::ok) return measurement;

  // The checked call starts with cold caches and sleeping threads, which matters little once it is long.
  const double first = measurement.seconds;
  const bool is_long = first > long_call_seconds;
  const bool has_rival = request.artifacts.size() > 1;
  const bool far_behind = request.rival_seconds > 0 && first > 2e-3 + (is_long ? 2 : 4) * request.rival_seconds;
  if (is_long || far_behind) {
    measurement.times = {first};
  } else {
    measurement.seconds = candidate_->time_for(turn_seconds, measurement.times);
  }
  const bool far_ahead =
      request.rival_seconds > long_call_seconds && measurement.seconds < 0.5 * request.rival_seconds;
  if (!has_rival || far_behind || far_ahead) return measurement;

  std::vector<double> rival_times;
  refresh_rival(request, bench, rival_times);
  for (int turn = 0; turn < most_turns; ++turn) {
    // The fewer its samples, the further behind a good candidate may seem.
    const double doubt = turn + 1 == most_turns ? 0 : 0.12 / std::sqrt(measurement.times.size()) / (turn + 1);
    if (measurement.seconds > (1 + doubt) * rival_seconds_) break;
    // One disturbed turn of the rival must not flatter the candidate, so its recent best counts too.
    rival_seconds_ = std::min(rival_seconds_, rival_->time_for(turn_seconds, rival_times));
    measurement.seconds = std::min(measurement.seconds, candidate_->time_for(turn_seconds, measurement.times));
    if (is_long) break;
  }
  measurement.rival_seconds = rival_seconds_;
  if (!rival_times.empty()) measurement.rival_median = median_of(std::move(rival_times));
  return measurement;
}

std::vector<Measurement> Runner::finals(const RunRequest& request) {
  const Stopwatch watch;
  Bench& bench = bench_for(request.source, true);
  std::vector<std::unique_ptr<Contestant>> finalists(request.artifacts.size());
  std::vector<Measurement> measurements;
  for (size_t at = 0; at < finalists.size(); ++at) {
    finalists[at] = make_contestant(request);
    finalists[at]->enter(request.artifacts[at], bench, request);
    measurements.push_back(finalists[at]->checked_call());
  }
  constexpr int fewest_rounds = 3;
  double round_seconds = 0;
  for (int round = 0;
       round == 0 || watch.seconds() + round_seconds < request.budget_seconds + (round < fewest_rounds ? 0.3 : 0);
       ++round) {
    const Stopwatch this_round;
    for (size_t at = 0; at < finalists.size(); ++at) {
      if (measurements[at].outcome != Outcome::ok) continue;
      std::vector<double> times;
      finalists[at]->time_for(std::min(4 * measurements[at].seconds, 20e-3) + 2e-3, times);
      measurements[at].times.push_back(median_of(times));
      // Other load only ever adds time, and may well disturb half of the turns.
      measurements[at].seconds = quantile_of(measurements[at].times, 4);
    }
    round_seconds = this_round.seconds();
    if (std::ranges::count(measurements, Outcome::ok, &Measurement::outcome) == 0) break;
  }
  return measurements;
}

}  // namespace hone
