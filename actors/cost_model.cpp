#include "actors/ask.h"
#include "actors/spawn.h"

namespace hone::actors {

TrainerActor spawn_trainer(caf::actor_system& system) {
  return spawn_blocking(system, []() -> TrainerActor::behavior_type {
    return {guarded<const Fit>([](auto& request) { return Fitted{request.training()}; })};
  });
}

CostModelActor spawn_cost_model(caf::actor_system& system, std::vector<std::shared_ptr<CostModel>> models,
                                const ExecutorActor& executor) {
  const TrainerActor trainer = spawn_trainer(system);
  return spawn_blocking(
      system, [=, models = std::move(models)](CostModelActor::pointer self) -> CostModelActor::behavior_type {
        self->attach_functor([trainer] { caf::anon_send_exit(trainer, caf::exit_reason::user_shutdown); });
        // A training that has failed makes the next request fail, and with it the job.
        const auto fault = std::make_shared<caf::error>();
        const auto train = [=](const CostModel::Training& training) {
          // Training would disturb timing. Timing resumes when the Fit message is destroyed, even if an actor has
          // died.
          self->send(executor, DeferTiming{true});
          const std::shared_ptr<void> deferral(nullptr,
                                               [executor](void*) { caf::anon_send(executor, DeferTiming{false}); });
          self->request(trainer, no_timeout, Fit{[training, deferral] { return training(); }})
              .then([](const Fitted& result) { result.swap(); },
                    [fault](const caf::error& error) { *fault = error; });
        };
        const auto predict = guarded<const Predict>(
            [=](auto& request) { return Scores{models.at(request.task)->predict(request.candidates)}; });
        return {[=](const Predict& request) { return *fault ? caf::result<Scores>(*fault) : predict(request); },
                guarded<Train>([=](Train& request) {
                  if (const auto training = models.at(request.task)->begin_update(std::move(request.samples)))
                    train(training);
                  return caf::ok_atom_v;
                })};
      });
}

}  // namespace hone::actors
