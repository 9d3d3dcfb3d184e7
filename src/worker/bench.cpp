#include "worker/bench.h"

#include <sys/time.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "check/inputs.h"
#include "codegen/pages.h"
#include "lang/parse.h"
#include "support/stopwatch.h"

namespace hone {
namespace {

/// A sample this long makes the clock's own cost and resolution vanish.
constexpr double sample_seconds = 50e-6;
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

Bench::Bench(const Source& kernel_source, bool with_real_values)
    : source(kernel_source),
      real_values(with_real_values),
      kernel_(parse_kernel(source)),
      buffers_(kernel_.tensors.size()) {
  std::vector<void*> by_tensor(kernel_.tensors.size());
  for (const int id : kernel_.arguments()) {
    buffers_[id].reset(kernel_.tensors[id].bytes(), edge());
    arguments_.push_back(by_tensor[id] = buffers_[id].data());
  }
  const auto try_pattern = [&](Pattern pattern) {
    for (const int id : kernel_.arguments()) {
      if (!kernel_.tensors[id].body) fill(kernel_.tensors[id], by_tensor[id], pattern, id);
    }
    checker_ = std::make_unique<Checker>(kernel_, by_tensor);
    return checker_->decisiveness();
  };
  // Inputs that make the results NaN, or drown them in rounding, would let anything pass.
  const std::vector<Pattern> patterns = patterns_for(kernel_, real_values);
  std::vector<double> scores;
  while (scores.size() < patterns.size() && (scores.empty() || scores.back() < 0.8))
    scores.push_back(try_pattern(patterns[scores.size()]));
  if (const auto best = std::ranges::max_element(scores); best + 1 != scores.end())
    try_pattern(patterns[best - scores.begin()]);
  for (const int id : kernel_.arguments()) buffers_[id].set_writable(kernel_.tensors[id].role == Role::output);
}

size_t Bench::bytes() const {
  size_t total = 0;
  for (const GuardedBuffer& buffer : buffers_) total += buffer.size();
  return total;
}

void Bench::flush() const {
  for (const GuardedBuffer& buffer : buffers_) buffer.flush();
}

void Contestant::enter(Loader& loader, const Artifact& artifact, Bench& bench, const RunRequest& request) {
  code_ = loader.load(artifact.object);
  bench_ = &bench;
  threads_ = request.threads;
  cold_cache_ = request.cold_cache;
  deadline_seconds_ = request.deadline_seconds;
  plan_.reset(artifact.plan_bytes, bench.edge(), wants_huge_pages(artifact.plan_bytes));
  workspace_.reset(artifact.workspace_bytes, bench.edge(), wants_huge_pages(artifact.workspace_bytes));
  for (const GuardedBuffer* buffer : {&plan_, &workspace_})
    std::memset(buffer->data(), Checker::poison, buffer->size());
  // Work done ahead of time may well take longer than a call.
  const Deadline deadline(60 + 20 * deadline_seconds_);
  code_.prepare(bench.arguments(), plan_.data(), workspace_.data());
}

double Contestant::time_calls(i64 calls) {
  if (cold_cache_) {
    bench_->flush();
    plan_.flush();
  }
  const Stopwatch watch;
  for (i64 call = 0; call < calls; ++call)
    code_.run(bench_->arguments(), plan_.data(), workspace_.data(), threads_);
  return std::max(watch.seconds(), 1e-9) / static_cast<double>(calls);
}

Measurement Contestant::checked_call() {
  bench_->checker().poison_outputs();
  Measurement measurement;
  {
    const Deadline deadline(deadline_seconds_);
    measurement.seconds = time_calls(1);
  }
  if (std::optional<std::string> fault = bench_->checker().check()) return {Outcome::wrong, std::move(*fault)};
  return measurement;
}

double Contestant::time_for(double seconds, std::vector<double>& times) {
  const Deadline deadline(5 + seconds + 3 * deadline_seconds_);
  const Stopwatch watch;
  double least = time_calls(1);
  const size_t before = times.size();
  if (least > needs_warming_seconds) times.push_back(least);
  while (times.size() == before || watch.seconds() < seconds) {
    const i64 calls = cold_cache_ ? 1 : static_cast<i64>(std::ceil(sample_seconds / least));
    times.push_back(time_calls(calls));
    least = std::min(least, times.back());
  }
  return *std::min_element(times.begin() + static_cast<i64>(before), times.end());
}

}  // namespace hone
