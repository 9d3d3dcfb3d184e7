#include <algorithm>
#include <cmath>
#include <cstring>

#include "export/library/constants.h"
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

/// A model makes short calls one after another, so that its threads never rest and memory streams on. A few in a
/// row, for about this long, are timed as they run there.
constexpr double cold_sample_seconds = 200e-6;
constexpr i64 most_cold_calls = 8;
/// A short call may read just a little of a large table.
constexpr i64 most_copied_bytes = 32 << 20;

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
    copy_count_ = 0;
  }

  bool is_timed_on_the_cores() const override { return true; }

  double sample(double known_seconds) override {
    if (cold_cache_) bench_->flush();
    if (cold_weights_) {
      const i64 fitting = most_copied_bytes / std::max<i64>(1, static_cast<i64>(prepacked_.size()));
      const i64 copies =
          std::min({most_cold_calls, fitting, static_cast<i64>(cold_sample_seconds / known_seconds)});
      if (copies > 1) return sample_on_copies(copies);
      prepacked_.flush();
    }
    const i64 calls =
        cold_weights_ ? 1 : std::max<i64>(1, static_cast<i64>(std::ceil(sample_seconds / known_seconds)));
    const Stopwatch watch;
    for (i64 call = 0; call < calls; ++call)
      code_.run(bench_->arguments(), prepacked_.data(), workspace_.data(), threads_);
    return std::max(watch.seconds(), 1e-9) / static_cast<double>(calls);
  }

  /// Each call has a copy of the weights that is in no cache.
  double sample_on_copies(i64 calls) {
    const i64 stride = round_up(static_cast<i64>(prepacked_.size()), tensor_alignment);
    if (copy_count_ == 0) {
      copy_count_ = calls;
      copies_.reset(calls * stride, GuardedBuffer::Edge::start, wants_huge_pages(stride));
      for (i64 copy = 0; copy < calls; ++copy)
        std::memcpy(copies_.data() + copy * stride, prepacked_.data(), prepacked_.size());
    }
    copies_.flush();
    // This wakes the threads.
    code_.run(bench_->arguments(), prepacked_.data(), workspace_.data(), threads_);
    const Stopwatch watch;
    for (i64 copy = 0; copy < copy_count_; ++copy)
      code_.run(bench_->arguments(), copies_.data() + copy * stride, workspace_.data(), threads_);
    return std::max(watch.seconds(), 1e-9) / static_cast<double>(copy_count_);
  }

  Loader& loader_;
  LoadedCode code_;
  GuardedBuffer prepacked_;
  GuardedBuffer workspace_;
  GuardedBuffer copies_;
  i64 copy_count_ = 0;
};

}  // namespace

std::unique_ptr<LoadedCandidate> make_cpu_candidate(Loader& loader) {
  return std::make_unique<CpuCandidate>(loader);
}

}  // namespace hone
