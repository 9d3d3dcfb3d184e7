#include "search/space/mutator.h"

namespace hone {
namespace {

class ChoiceMutator : public CopyableMutator<ChoiceMutator> {
 public:
  ChoiceMutator(Decision::Kind kind, std::vector<Decision::Kind> dependent)
      : kind_(kind), dependent_(std::move(dependent)) {}

  std::optional<Decisions> apply(const Trace& trace, Rng& rng) const override {
    const int chosen = pick_decision(trace, kind_, rng);
    const std::optional<i64> value = chosen < 0 ? std::nullopt : other_value(trace.decisions[chosen], rng);
    if (!value) return std::nullopt;
    Decisions decisions = values_of(trace);
    decisions[chosen].value = *value;
    std::erase_if(decisions, [&](const Decision& other) {
      return other.key.tensor == trace.decisions[chosen].key.tensor &&
             std::ranges::count(dependent_, other.key.kind) > 0;
    });
    return decisions;
  }

 private:
  Decision::Kind kind_;
  std::vector<Decision::Kind> dependent_;
};

}  // namespace

std::unique_ptr<Mutator> make_choice_mutator(Decision::Kind kind, std::vector<Decision::Kind> dependent) {
  return std::make_unique<ChoiceMutator>(kind, std::move(dependent));
}

}  // namespace hone
