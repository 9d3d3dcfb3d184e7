#include <algorithm>
#include <cmath>
#include <cstring>

#include "support/poison.h"
#include "support/stopwatch.h"
#include "trial/worker/loaded_candidate.h"
#include "trial/worker/loader.h"
#include "trial/worker/placement.h"

namespace hone {
namespace {

/// A sample this long makes the clock's own cost and resolution vanish.
constexpr double sample_seconds = 50e-6;

/// A workspace for a whole range is sized for its top, and most calls touch little of it.
constexpr size_t most_poisoned_bytes = 4 << 20;

class CpuCandidate : public LoadedCandidate {
 public:
  explicit CpuCandidate(Loader& loader) : loader_(loader) {}

 private:
  void prepare(const Artifact& artifact) override {
    code_ = loader_.load(artifact.object);
    bind_openmp_threads(threads_);
    prepacked_.reset(artifact.prepacked_bytes, bench_->edge(), wants_huge_pages(artifact.prepacked_bytes));
    workspace_.reset(artifact.workspace_bytes, bench_->edge(), wants_huge_pages(artifact.workspace_bytes));
    std::memset(prepacked_.data(), poison_byte, prepacked_.size());
    std::memset(
        workspace_.data(), poison_byte,
        bench_->source.anchor.empty() ? workspace_.size() : std::min(workspace_.size(), most_poisoned_bytes));
    code_.prepare(bench_->arguments(), prepacked_.data(), workspace_.data());
  }

  bool is_timed_on_the_cores() const override { return true; }

  double sample(double known_seconds) override {
    if (cold_cache_) bench_->flush();
    if (cold_weights_) prepacked_.flush();
    const i64 calls = std::max<i64>(1, static_cast<i64>(std::ceil(sample_seconds / known_seconds)));
    const Stopwatch watch;
    for (i64 call = 0; call < calls; ++call)
      code_.run(bench_->arguments(), prepacked_.data(), workspace_.data(), threads_);
    return std::max(watch.seconds(), 1e-9) / static_cast<double>(calls);
  }

  Loader& loader_;
  LoadedCode code_;
  GuardedBuffer prepacked_;
  GuardedBuffer workspace_;
};

}  // namespace

std::unique_ptr<LoadedCandidate> make_cpu_candidate(Loader& loader) {
  return std::make_unique<CpuCandidate>(loader);
}

}  // namespace hone
