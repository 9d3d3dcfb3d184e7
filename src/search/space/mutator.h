#pragma once

#include "search/space/space.h"

namespace hone {

using Decisions = std::vector<Decision>;

/// Changes one kind of decision. The rules then run again, and repair whatever depended on it.
class Mutator {
 public:
  virtual ~Mutator() = default;

  virtual void initialize(const Task& /*task*/) {}
  virtual std::unique_ptr<Mutator> clone() const = 0;
  /// Declines if the trace has no such decision, or no other value for it.
  virtual std::optional<Decisions> apply(const Trace& trace, Rng& rng) const = 0;
};

/// A mutator that needs nothing from the task is just its `apply`.
using Mutation = std::function<std::optional<Decisions>(const Trace&, Rng&)>;
std::unique_ptr<Mutator> mutator_from(Mutation mutation);

/// Throws std::invalid_argument for an unknown name.
std::unique_ptr<Mutator> make_mutator(std::string_view name);

/// A target's mutators, drawn by their probabilities.
class MutatorSet {
 public:
  explicit MutatorSet(const Task& task);
  /// Declines only if all of them do.
  std::optional<Decisions> apply(const Trace& trace, Rng& rng) const;

 private:
  std::vector<std::unique_ptr<Mutator>> mutators_;
  std::vector<double> probabilities_;
};

/// A trace's decisions without their options, to be changed.
Decisions values_of(const Trace& trace);
/// The same with one of them set to `value`. Empty if there is no value.
std::optional<Decisions> with_value(const Trace& trace, int position, std::optional<i64> value);
/// The position of one of the decisions of a kind, or -1.
int pick_decision(const Trace& trace, Decision::Kind kind, Rng& rng);
/// Another option: with probability `locality` a neighbouring one, and otherwise any.
std::optional<i64> other_value(const Decision& decision, Rng& rng, double locality = 0);

/// Redraws one decision of a kind, and has the rules draw the stage's `dependent` ones afresh.
std::unique_ptr<Mutator> make_choice_mutator(Decision::Kind kind, std::vector<Decision::Kind> dependent = {});
/// Moves one decision of a kind, most often to the next size up or down.
std::unique_ptr<Mutator> make_neighbour_mutator(Decision::Kind kind);
/// Adds, removes or resizes one cache tile.
std::unique_ptr<Mutator> make_tile_size_mutator();
/// Resizes one side of a register tile, or has the whole tile drawn afresh: good tiles fill the registers, so they
/// mostly differ in two sides at once.
std::unique_ptr<Mutator> make_register_tile_mutator();
/// Moves one loop past another. Outer loops and the reduction loops around the register tile do not mix.
std::unique_ptr<Mutator> make_loop_order_mutator();
/// Hands out at most this many chunks to a core. 0 takes the target's limit.
std::unique_ptr<Mutator> make_parallel_mutator(int max_chunks_per_core = 0);

}  // namespace hone
