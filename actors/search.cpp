#include "actors/ask.h"
#include "actors/spawn.h"
#include "search/cost/timing_slice.h"
#include "search/cost/trained_model.h"
#include "service/plugin/search_plugins.h"
#include "service/tuning/preload.h"
#include "support/stopwatch.h"

namespace hone::actors {
namespace {

constexpr double first_effort_with_plugins = 0.35;

/// Lets a policy, which knows nothing of actors, use the model's.
class ModelProxy : public CostModel {
 public:
  ModelProxy(caf::actor_system& system, CostModelActor model, int task)
      : system_(system), model_(std::move(model)), task_(task) {}

  std::vector<double> predict(const std::vector<Features>& candidates) override {
    return ask<Scores>(system_, model_, Predict{task_, candidates}).values;
  }
  void update(std::vector<Sample> samples) override {
    ask<caf::ok_atom>(system_, model_, Train{task_, std::move(samples)});
  }

 private:
  caf::actor_system& system_;
  CostModelActor model_;
  int task_;
};

class Search {
 public:
  Search(caf::actor_system& system, const JobPlan& plan, int task, CostModelActor model,
         std::shared_ptr<Plugins> plugins)
      : task_(plan.tasks[task]),
        number_(task),
        codegen_(plan.codegen()),
        seed_(plan.spec.seed + task),
        model_(system, std::move(model), task),
        all_plugins_(std::move(plugins)),
        policy_(make_policy(plan.spec.strategy, task_, model_, seed_)),
        longest_whole_seconds_(plan.longest_whole_seconds()),
        trusts_model_(!all_plugins_ &&
                      (plan.spec.strategy == "evolutionary" || plan.spec.strategy == "screening") &&
                      trained_model_for(task_.target.processor).has_trees()) {
    policy_->set_first_effort(plan.first_choice_effort());
  }

  i64 preload(Preload& request) {
    if (all_plugins_) {
      policy_ = plugins_.emplace(*all_plugins_, number_, model_).make_policy(seed_);
      if (plugins_->see_candidates()) policy_->set_effort(effort_ = first_effort_with_plugins);
    }
    PreloadRecords records(request.key, std::move(request.records), codegen_);
    records.before_search(*policy_, request.programs);
    for (const Trace& trace : plugins_ ? plugins_->before_search() : std::vector<Trace>()) policy_->suggest(trace);
    // Where no model has been trained, the safe schedule is the surest way to a result, however soon the job ends.
    // But the first candidate may be run unsliced, so a large kernel starts from a better guess.
    if (!trusts_model_) {
      const std::optional<Candidate> safe = policy_->space().replay(safe_schedule(task_));
      if (longest_whole_seconds_ == 0 || !safe || rough_seconds(safe->tree, task_.target) <= longest_whole_seconds_)
        suggest_safe();
    }
    for (const Record& winner : request.relatives) policy_->adapt(parse_trace(winner.trace));
    return records.loaded();
  }

  Proposals propose(const Propose& request) {
    const Stopwatch watch;
    Proposals proposals{.is_enough = plugins_ && plugins_->after_trials(request.observations)};
    if (request.count == 0) return proposals;
    policy_->tell(request.observations);
    if (request.seed) policy_->adapt(*request.seed);
    for (const Observation& result : request.observations) {
      has_worked_ = has_worked_ || result.outcome == Outcome::ok;
      if (!has_worked_) suggest_safe();
    }
    const Stopwatch choosing;
    std::vector<Candidate> round = policy_->ask(request.count);
    const bool has_run_out = count_of(round) < request.count;
    if (has_run_out || !trusts_model_) suggest_safe();
    if (has_run_out) append_all(round, policy_->ask(request.count - count_of(round)));
    for (Candidate& candidate : round)
      proposals.round.push_back({std::move(candidate.trace), candidate.hash, candidate.score});
    const double allowed = request.seconds_each * request.count;
    if (allowed > 0) {
      effort_ = std::clamp(effort_ * std::clamp(allowed / choosing.seconds(), 0.5, 1.2), 0.01, 1.0);
    } else if (!plugins_) {
      effort_ = 1;
    }
    policy_->set_effort(effort_);
    for (const auto& [reason, count] : policy_->space().rejections())
      proposals.rejected.emplace(name_of(reason), count);
    if (plugins_) proposals.rejected.insert(plugins_->rejections().begin(), plugins_->rejections().end());
    proposals.seconds = watch.seconds();
    return proposals;
  }

 private:
  void suggest_safe() {
    if (!std::exchange(has_suggested_safe_, true)) policy_->suggest(safe_schedule(task_));
  }

  Task task_;
  int number_;
  int codegen_;
  u64 seed_;
  ModelProxy model_;
  std::shared_ptr<Plugins> all_plugins_;
  std::optional<SearchPlugins> plugins_;
  std::unique_ptr<SearchPolicy> policy_;
  double effort_ = 1;
  double longest_whole_seconds_;
  bool trusts_model_;  ///< The first trial is its choice, and the safe schedule only a fall-back.
  bool has_worked_ = false;
  bool has_suggested_safe_ = false;
};

}  // namespace

std::vector<SearchActor> spawn_searches(caf::actor_system& system, const JobPlan& plan, const CostModelActor& model,
                                        const std::shared_ptr<Plugins>& plugins, int count) {
  auto searches = std::make_shared<std::deque<Search>>();
  for (int task = 0; task < count_of(plan.tasks); ++task)
    searches->emplace_back(system, plan, task, model, plugins);
  return mapped(numbers_below(count), [&](int) -> SearchActor {
    return spawn_blocking(system, [searches]() -> SearchActor::behavior_type {
      return {guarded<Preload>([=](auto& request) { return searches->at(request.task).preload(request); }),
              guarded<const Propose>([=](auto& request) { return searches->at(request.task).propose(request); })};
    });
  });
}

}  // namespace hone::actors
