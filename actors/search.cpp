#include "actors/ask.h"
#include "actors/spawn.h"
#include "search/callbacks.h"
#include "support/stopwatch.h"

namespace hone::actors {
namespace {

/// Lets a policy, which knows nothing of actors, use the model's.
class ModelProxy : public CostModel {
 public:
  ModelProxy(caf::actor_system& system, CostModelActor model) : system_(system), model_(std::move(model)) {}

  std::vector<double> predict(const std::vector<Features>& candidates) override {
    return ask<Scores>(system_, model_, Predict{candidates}).values;
  }
  void update(std::vector<Sample> samples) override {
    ask<caf::ok_atom>(system_, model_, Train{std::move(samples)});
  }

 private:
  caf::actor_system& system_;
  CostModelActor model_;
};

class Search {
 public:
  Search(caf::actor_system& system, Task task, const std::string& strategy, CostModelActor model, u64 seed)
      : task_(std::move(task)),
        model_(system, std::move(model)),
        policy_(make_policy(strategy, task_, model_, seed)) {}

  i64 preload(Preload& request) {
    PreloadRecords records(request.key, std::move(request.records));
    StartSafely safe;
    AdaptRelatives relatives(std::move(request.relatives));
    for (SearchCallback* callback : std::initializer_list<SearchCallback*>{&records, &safe, &relatives})
      callback->before_search(*policy_);
    return records.loaded();
  }

  Proposals propose(const Propose& request) {
    const Stopwatch watch;
    Proposals proposals;
    policy_->tell(request.observations);
    const Stopwatch choosing;
    for (Candidate& candidate : policy_->ask(request.count))
      proposals.round.push_back({std::move(candidate.trace), candidate.hash});
    const double allowed = request.seconds_each * request.count;
    diligence_ =
        allowed == 0 ? 1 : std::clamp(diligence_ * std::clamp(allowed / choosing.seconds(), 0.5, 1.2), 0.01, 1.0);
    policy_->set_diligence(diligence_);
    for (const auto& [reason, count] : policy_->space().rejections())
      proposals.rejected.emplace(name_of(reason), count);
    proposals.seconds = watch.seconds();
    return proposals;
  }

 private:
  Task task_;
  ModelProxy model_;
  std::unique_ptr<SearchPolicy> policy_;
  double diligence_ = 1;
};

}  // namespace

CostModelActor spawn_cost_model(caf::actor_system& system, const std::string& name, u64 seed) {
  return spawn_blocking(system,
                        [model = std::shared_ptr(make_cost_model(name, seed))]() -> CostModelActor::behavior_type {
                          return {[model](const Predict& request) {
                                    return guarded([&] { return Scores{model->predict(request.candidates)}; });
                                  },
                                  [model](Train& request) {
                                    return guarded([&] {
                                      model->update(std::move(request.samples));
                                      return caf::ok_atom_v;
                                    });
                                  }};
                        });
}

SearchActor spawn_search(caf::actor_system& system, Task task, const std::string& strategy, CostModelActor model,
                         u64 seed) {
  auto search = std::make_shared<Search>(system, std::move(task), strategy, std::move(model), seed);
  return spawn_blocking(system, [search]() -> SearchActor::behavior_type {
    return {[search](Preload& request) { return guarded([&] { return search->preload(request); }); },
            [search](const Propose& request) { return guarded([&] { return search->propose(request); }); }};
  });
}

}  // namespace hone::actors
