#pragma once

#include <span>

#include "schedule/primitives.h"
#include "support/rng.h"
#include "target/target.h"

namespace hone {

/// What rules work through: it makes their choices, applies their steps, and records both as a trace.
class Sampler {
 public:
  /// Choices repeat `earlier` decisions where those still apply. With `uniform`, all options are equally likely.
  Sampler(Schedule start, const Target& machine, Rng& random, std::span<const Decision> earlier, bool uniform)
      : schedule(std::move(start)), target(machine), rng(random), earlier_(earlier), uniform_(uniform) {}

  struct Option {
    i64 value;
    double odds;
  };

  /// One of unrelated options.
  i64 choose(Decision::Key key, const std::vector<Option>& options);
  /// Even odds serve wherever the cost model finds the better option as soon without a hint.
  bool choose_whether(Decision::Key key, double probability = 0.5);
  /// One of positive options, the likelier the closer it is in ratio to `ideal`.
  i64 choose_near(Decision::Key key, const std::vector<i64>& options, double ideal);
  /// The option nearest to the earlier value, or else to `preferred`. The options ascend.
  i64 choose_size(Decision::Key key, std::vector<i64> options, i64 preferred);
  /// Any number. Only its order among others matters.
  i64 choose_rank(Decision::Key key, i64 preferred);

  /// Whether the step was accepted.
  bool apply(Step::Kind kind, int tensor, std::vector<i64> args = {});

  Schedule schedule;
  const Target& target;
  Rng& rng;
  Trace trace;
  /// Whether the rules lean, all together, toward computing a chain of reductions a block of rows at a time.
  bool prefers_row_blocks = false;
  std::pair<int, int> row_block = {-1,
                                   0};  ///< The stage and the depth of its loops at which one block is computed.
  std::vector<int> in_attention;        ///< The stages that are to be fused on a GPU, and so stay as they are.

 private:
  const Decision* earlier(Decision::Key key) const;

  std::span<const Decision> earlier_;
  bool uniform_;
};

}  // namespace hone
