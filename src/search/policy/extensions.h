#pragma once

#include "search/cost/features.h"
#include "search/space/space.h"

namespace hone {

/// Where plug-ins join a search. They run in another process, so they get whole batches. This base has none.
class Extensions {
 public:
  virtual ~Extensions() = default;

  /// The share of all mutations that `mutate` wants.
  virtual double mutator_share() const { return 0; }
  /// At most one child of each parent. The children have already been through `apply_rules`.
  virtual std::vector<Candidate> mutate(const std::vector<Trace>& /*parents*/, Rng& /*rng*/) { return {}; }
  /// For candidates that come straight from the target's rules. Like the next, it may change and drop them.
  virtual void apply_rules(std::vector<Candidate>& /*candidates*/, Rng& /*rng*/) {}
  virtual void postprocess(std::vector<Candidate>& /*candidates*/) {}
  /// May replace the features that Hone has extracted.
  virtual void describe(const std::vector<const Trace*>& /*traces*/, const std::vector<Features*>& /*features*/) {}
};

}  // namespace hone
