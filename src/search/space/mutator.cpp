#include "search/space/mutator.h"

namespace hone {

std::unique_ptr<Mutator> mutator_from(Mutation mutation) {
  struct Stateless : Mutator {
    explicit Stateless(Mutation given) : mutation(std::move(given)) {}
    std::optional<Decisions> apply(const Trace& trace, Rng& rng) const override { return mutation(trace, rng); }
    std::unique_ptr<Mutator> clone() const override { return mutator_from(mutation); }
    Mutation mutation;
  };
  return std::make_unique<Stateless>(std::move(mutation));
}

std::unique_ptr<Mutator> make_mutator(std::string_view name) {
  using enum Decision::Kind;
  if (name == "tile-size") return make_tile_size_mutator();
  if (name == "register-tile") return make_register_tile_mutator();
  if (name == "loop-order") return make_loop_order_mutator();
  if (name == "parallel") return make_parallel_mutator();
  if (name == "vector-axis") return make_choice_mutator(vector_axis, {register_tile, unroll, pack});
  if (name == "reshape-axes") return make_choice_mutator(reshape);
  if (name == "unroll") return make_choice_mutator(unroll);
  if (name == "compute-location") return make_choice_mutator(location);
  if (name == "pack") return make_choice_mutator(pack);
  if (name == "border") return make_choice_mutator(border);
  if (name == "padding") return make_choice_mutator(padding);
  if (name == "rescale") return make_choice_mutator(rescale);
  if (name == "skip-masked") return make_choice_mutator(skip_masked);
  if (name == "inline") return make_choice_mutator(inline_stage);
  if (name == "factor-reduction") return make_choice_mutator(factor_reduction);
  if (name == "cache-write") return make_choice_mutator(cache_write);
  if (name == "thread-binding") return make_neighbour_mutator(threads);
  if (name == "block-tile") return make_neighbour_mutator(block_tile);
  if (name == "pipeline") return make_neighbour_mutator(pipeline);
  if (name == "vector") return make_neighbour_mutator(vector);
  if (name == "dot-product") return make_choice_mutator(dot);
  if (name == "form") return make_choice_mutator(form);
  throw std::invalid_argument("unknown mutator: " + std::string(name));
}

MutatorSet::MutatorSet(const Task& task) {
  for (const auto& [name, probability] : task.target.mutators) {
    mutators_.emplace_back(make_mutator(name))->initialize(task);
    probabilities_.push_back(probability);
  }
}

std::optional<Decisions> MutatorSet::apply(const Trace& trace, Rng& rng) const {
  constexpr double custom_share = 0.1;
  // A plug-in's decision is mutated by dropping it, so that its rule draws it afresh.
  if (const int custom = pick_decision(trace, Decision::Kind::custom, rng);
      custom >= 0 && rng.chance(custom_share)) {
    Decisions decisions = values_of(trace);
    decisions.erase(decisions.begin() + custom);
    return decisions;
  }
  std::vector<double> left = probabilities_;
  while (std::ranges::any_of(left, [](double probability) { return probability > 0; })) {
    const int drawn = rng.weighted(left);
    if (auto mutated = mutators_[drawn]->apply(trace, rng)) return mutated;
    left[drawn] = 0;
  }
  return std::nullopt;
}

Decisions values_of(const Trace& trace) {
  return mapped(trace.decisions, [](const Decision& decision) { return Decision{decision.key, decision.value}; });
}

std::optional<Decisions> with_value(const Trace& trace, int position, std::optional<i64> value) {
  if (!value) return std::nullopt;
  Decisions decisions = values_of(trace);
  decisions[position].value = *value;
  return decisions;
}

int pick_decision(const Trace& trace, Decision::Kind kind, Rng& rng) {
  const std::vector<int> positions = filtered(numbers_below(count_of(trace.decisions)),
                                              [&](int at) { return trace.decisions[at].key.kind == kind; });
  return positions.empty() ? -1 : rng.pick(positions);
}

std::optional<i64> other_value(const Decision& decision, Rng& rng, double locality) {
  std::vector<i64> others = decision.options;
  const auto current = std::ranges::find(others, decision.value);
  const int position = static_cast<int>(current - others.begin());
  if (current != others.end()) others.erase(current);
  if (others.empty()) return std::nullopt;
  if (!rng.chance(locality)) return rng.pick(others);
  return others[std::clamp(position - rng.below(2), 0, count_of(others) - 1)];
}

}  // namespace hone
