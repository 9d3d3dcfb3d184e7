#include "search/space/mutator.h"

namespace hone {
namespace {

/// Changes how many chunks each core gets of one stage.
class ParallelMutator : public Mutator {
 public:
  explicit ParallelMutator(int max_chunks_per_core) : max_chunks_per_core_(max_chunks_per_core) {}

  std::unique_ptr<Mutator> clone() const override { return make_parallel_mutator(max_chunks_per_core_); }
  void initialize(const Task& task) override {
    if (max_chunks_per_core_ == 0) max_chunks_per_core_ = task.target.max_chunks_per_core;
  }

  std::optional<Decisions> apply(const Trace& trace, Rng& rng) const override {
    const int chosen = pick_decision(trace, Decision::Kind::parallel, rng);
    if (chosen < 0) return std::nullopt;
    Decision allowed = trace.decisions[chosen];
    std::erase_if(allowed.options, [&](i64 chunks) { return chunks > max_chunks_per_core_; });
    return with_value(trace, chosen, other_value(allowed, rng));
  }

 private:
  int max_chunks_per_core_;
};

}  // namespace

std::unique_ptr<Mutator> make_parallel_mutator(int max_chunks_per_core) {
  return std::make_unique<ParallelMutator>(max_chunks_per_core);
}

}  // namespace hone
