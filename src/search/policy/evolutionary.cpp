// Evolutionary search, after Ansor and MetaSchedule. A population of unmeasured candidates lives from round to
// round. Each round mutates it and the fastest measured candidates, scores the children with the cost model, keeps
// the best, and proposes the top ones for measurement. Some trials go to a neighbour of a fast measured candidate
// instead, so that the search still improves where the model is wrong.

#include <cmath>
#include <unordered_map>

#include "search/policy/policy.h"
#include "search/space/mutator.h"

namespace hone {
namespace {

constexpr size_t population_size = 128;
constexpr int members_per_niche = 4;
constexpr size_t kept_fastest = 24;
constexpr int first_generations = 8;
/// Breeding ends sooner once so many generations in a row have gained less than this share.
constexpr int most_idle_generations = 2;
constexpr double least_gain = 0.005;
constexpr int first_generation_size = 200;
constexpr double least_first_effort = 0.3;
/// The chance that a trial goes to a neighbour of a fast measured candidate, rather than to the model's favourite.
constexpr double descent_share = 0.3;
/// The chance of mutating a child again. Some changes help only together, such as a new tile and its loop's place.
constexpr double further_mutation = 0.3;
/// A candidate that takes twice as long to try must promise about 5% more speed.
constexpr double cost_penalty = 0.07;

struct Member {
  Candidate candidate;  ///< Without its tree, which is large, and quick to make again.
  Features features;
  u64 niche = 0;
  double code_operations = 0;
  double score = 0;
};

struct Measured {
  Trace trace;
  u64 niche = 0;
  double seconds = 0;
};

/// Candidates of one niche share their register tiles and copies, and differ in the loops around them. A model's
/// errors are alike within a niche, so the search spreads its trials over several.
u64 niche_of(const LoopTree& tree) {
  Words words;
  if (tree.is_for_gpu()) {
    for (const Launch& launch : tree.gpu().launches) {
      const TeamWork& work = launch.teams_or_default();
      const GemmTiling& tiling = launch.tiling_or_default();
      words.insert(words.end(), {launch.tensor, work.teams.team, work.tile_points(), tiling.items[0],
                                 tiling.items[1], tiling.span(0), tiling.span(1)});
    }
    return hash_of(words);
  }
  for (const Nest& nest : tree.cpu().nests) {
    words.insert(words.end(), {nest.result->tensor, nest.parent, nest.chunks_per_thread > 0 ? 1 : 0});
    if (nest.is_pack) words.push_back(load_of(nest.value).tensor);
    for (int axis = 0; axis < count_of(nest.axes) && nest.reducer != Reducer::none; ++axis) {
      if (!nest.axes[axis].reduce)
        words.push_back(axis == nest.vector_axis ? -nest.axes[axis].tile() : nest.axes[axis].tile());
    }
  }
  return hash_of(words);
}

class EvolutionaryPolicy : public SearchPolicy {
 public:
  EvolutionaryPolicy(const Task& task, CostModel& model, u64 seed, bool mutates)
      : SearchPolicy(task, seed), model_(model), mutators_(task), mutates_(mutates) {}

 private:
  void propose(std::vector<Candidate>& round, int count) override {
    if (!started_) {
      started_ = true;
      // A kernel of many stages takes longer to sample.
      sampling_share_ = std::clamp(4.0 / count_of(Schedule(task_.kernel).order()), 0.02, 1.0);
      const int size = static_cast<int>(first_generation_size *
                                        std::min(std::max(effort_, least_first_effort), std::sqrt(first_effort_)));
      breed(2 * size, 1);
      for (int generation = 0, idle = 0; generation < first_generations && idle < most_idle_generations;
           ++generation) {
        const double before = best_score();
        breed(size, 0.1);
        idle = best_score() > before + least_gain ? 0 : idle + 1;
      }
    }
    // The longer a measurement takes, the more children it is worth scoring to choose it.
    const double per_trial = std::clamp(fastest_.empty() ? 0 : fastest_[0].seconds * 4000, 16.0, 300.0);
    breed(static_cast<int>(std::max(2.0, effort_ * per_trial) * (count - count_of(round))), 0.1);
    while (count_of(round) < count) {
      std::optional<Candidate> next = rng_.chance(descent_share * effort_) ? neighbour() : std::nullopt;
      if (!next) next = best_member();
      if (!next) next = anything_new();
      if (!next) return;
      claim(*next);
      ++niche_trials_[niche_of(next->tree)];
      round.push_back(std::move(*next));
    }
  }

  void learn(std::vector<std::pair<Candidate, double>>&& timed) override {
    std::vector<Sample> samples;
    for (Member& member : members_for(mapped(timed, [](auto& each) { return std::move(each.first); }))) {
      const Candidate& candidate = member.candidate;
      const double seconds = timed[samples.size()].second;
      samples.push_back({std::move(member.features), seconds});
      if (fastest_.size() >= kept_fastest && seconds >= fastest_.back().seconds) continue;
      // Running the rules again restores the options of its decisions, which mutators need.
      if (candidate.trace.decisions.empty()) continue;
      if (std::optional<Candidate> again = space_.sample(rng_, candidate.trace.decisions)) {
        fastest_.push_back({{std::move(again->trace.decisions), candidate.trace.steps}, member.niche, seconds});
        keep_best(fastest_, kept_fastest, [](const Measured& measured) { return -measured.seconds; });
      }
    }
    if (samples.empty()) return;
    model_.update(std::move(samples));
    scores_are_stale_ = true;
  }

  double best_score() const { return population_.empty() ? -HUGE_VAL : population_[0].score; }

  /// Roughly the seconds of one core that building and timing take. Only its ratios matter.
  double trial_cost(double code_operations) const {
    return 0.02 + 5e-5 * code_operations + (fastest_.empty() ? 0 : 8 * fastest_[0].seconds);
  }

  static void keep_best(auto& items, size_t most, const auto& score) {
    std::ranges::stable_sort(items, std::greater(), score);
    std::unordered_map<u64, int> in_niche;
    size_t kept = 0;
    std::erase_if(items,
                  [&](const auto& item) { return ++in_niche[item.niche] > members_per_niche || ++kept > most; });
  }

  /// A position in a sorted list, most often near the front.
  int draw_rank(size_t size) { return static_cast<int>(std::pow(rng_.unit(), 2.5) * static_cast<double>(size)); }

  std::optional<Candidate> mutate(const Trace& parent) {
    const std::optional<Decisions> decisions = mutators_.apply(parent, rng_);
    return decisions ? space_.sample(rng_, *decisions) : std::nullopt;
  }

  /// Null stands for a fresh sample.
  const Trace* draw_parent(double fresh_share) {
    if (!mutates_ || rng_.chance(fresh_share) || (population_.empty() && fastest_.empty())) return nullptr;
    const bool from_fastest = !fastest_.empty() && (population_.empty() || rng_.chance(0.5));
    return from_fastest ? &fastest_[draw_rank(fastest_.size())].trace
                        : &population_[draw_rank(population_.size())].candidate.trace;
  }

  /// At most one child of each parent, and none already tried. `again` is the chance of each further mutation.
  std::vector<Candidate> children_of(const std::vector<const Trace*>& parents, double again) {
    const double lent_share = extensions().mutator_share();
    std::vector<Trace> lent;
    std::vector<Candidate> children;
    for (const Trace* parent : parents) {
      if (parent && lent_share > 0 && rng_.chance(lent_share)) {
        lent.push_back(*parent);
        continue;
      }
      std::optional<Candidate> child = parent ? mutate(*parent) : space_.sample(rng_);
      while (parent && child && rng_.chance(again)) child = mutate(child->trace);
      if (child) children.push_back(std::move(*child));
    }
    extensions().apply_rules(children, rng_);
    std::ranges::move(extensions().mutate(lent, rng_), std::back_inserter(children));
    extensions().postprocess(children);
    std::erase_if(children, [&](const Candidate& child) { return !is_new(child); });
    return children;
  }

  void breed(int children, double fresh_share) {
    std::erase_if(population_, [&](const Member& member) { return !is_new(member.candidate); });
    std::unordered_set<u64> present;
    for (const Member& member : population_) present.insert(member.candidate.hash);
    std::vector<const Trace*> parents(static_cast<size_t>(std::ceil(children * sampling_share_)));
    for (const Trace*& parent : parents) parent = draw_parent(fresh_share);
    std::vector<Candidate> born = children_of(parents, further_mutation);
    std::erase_if(born, [&](const Candidate& child) { return !present.insert(child.hash).second; });
    const size_t scored = std::exchange(scores_are_stale_, false) ? 0 : population_.size();
    std::ranges::move(members_for(std::move(born)), std::back_inserter(population_));
    score(std::span(population_).subspan(scored));
    keep_best(population_, population_size, [](const Member& member) { return member.score; });
  }

  std::vector<Member> members_for(std::vector<Candidate> candidates) {
    std::vector<Member> members = mapped(candidates, [&](Candidate& candidate) {
      const LoopTree tree = std::exchange(candidate.tree, {});
      const Estimate prior = estimate(tree, task_.target);
      return Member{std::move(candidate), extract_features(tree, prior, task_.target), niche_of(tree),
                    prior.code_operations};
    });
    extensions().describe(mapped(members, [](const Member& member) { return &member.candidate.trace; }),
                          mapped(members, [](Member& member) { return &member.features; }));
    return members;
  }

  void score(std::span<Member> members) {
    const std::vector<double> scores = model_.predict(mapped(members, &Member::features));
    for (size_t at = 0; at < members.size(); ++at) {
      members[at].candidate.score = scores[at];
      members[at].score = scores[at] - cost_penalty * std::log(trial_cost(members[at].code_operations));
    }
  }

  std::optional<Candidate> best_member() {
    std::erase_if(population_, [&](const Member& member) { return !is_new(member.candidate); });
    if (population_.empty()) return std::nullopt;
    const std::vector<double> priorities = mapped(population_, [&](const Member& member) {
      const auto tried = niche_trials_.find(member.niche);
      const double exploration_bonus = 0.08 / (1 + (tried == niche_trials_.end() ? 0 : tried->second));
      return member.score + exploration_bonus + 0.02 * rng_.unit();
    });
    const auto chosen = population_.begin() + (std::ranges::max_element(priorities) - priorities.begin());
    std::optional<Candidate> candidate = restored(std::move(*chosen));
    population_.erase(chosen);
    return candidate;
  }

  std::optional<Candidate> restored(Member member) const {
    std::optional<Candidate> candidate = space_.replay(std::move(member.candidate.trace));
    if (candidate) candidate->score = member.candidate.score;
    return candidate;
  }

  /// One mutation of a fast measured candidate. The model only screens out those that are plainly worse, and those
  /// that are cheap to build and time are drawn more often.
  std::optional<Candidate> neighbour() {
    if (!mutates_ || fastest_.empty()) return std::nullopt;
    const Trace& parent = fastest_[draw_rank(std::min<size_t>(fastest_.size(), 6))].trace;
    std::optional<Candidate> start = space_.replay(parent);
    if (!start) return std::nullopt;
    std::vector<Candidate> near;
    near.push_back(std::move(*start));
    for (int attempt = 0; attempt < 3 && near.size() < 6; ++attempt)
      std::ranges::move(children_of(std::vector(6 - near.size(), &parent), 0), std::back_inserter(near));
    std::vector<Member> steps = members_for(std::move(near));
    score(steps);
    std::vector<double> odds{1e-9};
    for (const Member& step : std::span(steps).subspan(1)) {
      odds.push_back(step.score > steps[0].score - 0.15 ? std::pow(trial_cost(step.code_operations), -3) : 0);
    }
    const int drawn = rng_.weighted(odds);
    return drawn == 0 ? std::nullopt : restored(std::move(steps[drawn]));
  }

  std::optional<Candidate> anything_new() {
    for (int attempt = 0; attempt < most_misses; ++attempt) {
      for (Candidate& child : children_of({draw_parent(0.5)}, further_mutation)) return std::move(child);
      if (auto drawn = refined(space_.sample_uniformly(rng_)); drawn && is_new(*drawn)) return drawn;
    }
    return std::nullopt;
  }

  CostModel& model_;
  MutatorSet mutators_;
  bool mutates_;
  bool started_ = false;
  bool scores_are_stale_ = false;
  double sampling_share_ = 1;
  std::vector<Member> population_;  ///< Best first.
  std::vector<Measured> fastest_;   ///< Fastest first.
  std::unordered_map<u64, int> niche_trials_;
};

}  // namespace

std::unique_ptr<SearchPolicy> make_evolutionary_policy(const Task& task, CostModel& model, u64 seed, bool mutates) {
  return std::make_unique<EvolutionaryPolicy>(task, model, seed, mutates);
}

}  // namespace hone
