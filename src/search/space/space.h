#pragma once

#include <map>
#include <optional>

#include "search/space/postprocessors.h"
#include "search/space/rules.h"

namespace hone {

/// One kernel on one target.
struct Task {
  Kernel kernel;
  Target target;
};

struct Candidate {
  Trace trace;
  LoopTree tree;
  u64 hash = 0;
  std::optional<double> score;  ///< The cost model's, if it scored this candidate.
};

/// The schedules that a target's rules can make for a kernel.
class Space {
 public:
  explicit Space(const Task& task);

  /// Runs the rules. They follow `earlier` decisions where those still apply, and draw the rest. Custom ones
  /// are passed on.
  std::optional<Candidate> sample(Rng& rng, std::span<const Decision> earlier = {});
  /// Gives every option of a decision the same chance.
  std::optional<Candidate> sample_uniformly(Rng& rng);
  /// Applies the steps as they are, without rules or postprocessors.
  std::optional<Candidate> replay(Trace trace) const;

  const std::map<Rejection, i64>& rejections() const { return rejections_; }

 private:
  std::optional<Candidate> run_rules(Sampler sampler);
  Rejection build(Sampler& sampler, LoopTree& tree) const;

  const Task& task_;
  Schedule start_;
  std::vector<rule::GraphRule> graph_rules_;
  std::vector<rule::StageRule> stage_rules_;
  std::vector<postprocessor::Check> postprocessors_;
  std::map<Rejection, i64> rejections_;
};

/// A thread for each element of each stage.
Trace plain_gpu_schedule(const Kernel& kernel);

/// Vectors and threads, but no restructuring. It is quick to compile and to run, whatever the kernel.
Trace safe_schedule(const Task& task);

}  // namespace hone
