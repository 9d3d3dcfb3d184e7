#include "search/policy/policy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "hone/error.h"

namespace hone {
namespace {

/// Draws every candidate afresh, with no model: by the rules' own preferences, or uniformly.
class SamplingPolicy : public SearchPolicy {
 public:
  SamplingPolicy(const Task& task, u64 seed, bool uniform) : SearchPolicy(task, seed), uniform_(uniform) {}

 private:
  void propose(std::vector<Candidate>& round, int count) override {
    for (int misses = 0; count_of(round) < count && misses < 2 * most_misses; ++misses) {
      // After many duplicates, switch to the other way of drawing, which may reach what this one rarely does.
      const bool uniform = uniform_ == (misses < most_misses);
      std::optional<Candidate> drawn = refined(uniform ? space_.sample_uniformly(rng_) : space_.sample(rng_));
      if (!drawn || !claim(*drawn)) continue;
      round.push_back(std::move(*drawn));
      misses = -1;
    }
  }

  bool uniform_;
};

}  // namespace

std::vector<Candidate> SearchPolicy::ask(int count) {
  std::vector<Candidate> round;
  for (; !suggested_.empty() && count_of(round) < count; suggested_.pop_front()) {
    if (claim(suggested_.front())) round.push_back(std::move(suggested_.front()));
  }
  if (count_of(round) < count) propose(round, count);
  return round;
}

int SearchPolicy::tell(const std::vector<Observation>& observations) {
  int fitting = 0;
  std::vector<std::pair<Candidate, double>> timed;
  for (const auto& [trace, outcome, seconds, message, is_trial] : observations) {
    std::optional<Candidate> candidate = space_.replay(trace);
    if (!candidate) continue;
    ++fitting;
    claim(*candidate);
    const bool has_time =
        (outcome == Outcome::ok || outcome == Outcome::cut) && std::isnormal(seconds) && seconds > 0;
    if (has_time) timed.emplace_back(std::move(*candidate), seconds);
  }
  learn(std::move(timed));
  return fitting;
}

void SearchPolicy::suggest(const Trace& trace) {
  std::vector<Candidate> alone;
  if (std::optional<Candidate> candidate = space_.replay(trace)) alone.push_back(std::move(*candidate));
  extensions().postprocess(alone);
  std::ranges::move(alone, std::back_inserter(suggested_));
}

std::optional<Candidate> SearchPolicy::refined(std::optional<Candidate> sampled) {
  std::vector<Candidate> alone;
  if (sampled) alone.push_back(std::move(*sampled));
  extensions().apply_rules(alone, rng_);
  extensions().postprocess(alone);
  return alone.empty() ? std::nullopt : std::optional(std::move(alone[0]));
}

void SearchPolicy::adapt(const Trace& trace) {
  if (std::optional<Candidate> candidate = refined(space_.sample(rng_, trace.decisions)))
    suggested_.push_back(std::move(*candidate));
}

std::unique_ptr<SearchPolicy> make_policy(std::string_view name, const Task& task, CostModel& model, u64 seed) {
  if (name == "evolutionary" || name == "screening")
    return make_evolutionary_policy(task, model, seed, name == "evolutionary");
  if (name == "replay-trace" || name == "random")
    return std::make_unique<SamplingPolicy>(task, seed, name == "random");
  throw InputError(fmt::format("unknown strategy '{}'; there are {}", name, fmt::join(strategy_names, ", ")));
}

}  // namespace hone
