#pragma once

#include "actors/protocols.h"
#include "service/plugin/plugins.h"

namespace hone::actors {

/// The settings that every actor system of Hone's has.
void configure(caf::actor_system_config& config);

/// For an actor that blocks. It gets a thread of its own, except under a scheduler that is stepped by hand.
template <class Behavior>
auto spawn_blocking(caf::actor_system& system, Behavior behavior) {
  return system.scheduler().detaches_utility_actors() ? system.spawn<caf::detached>(std::move(behavior))
                                                      : system.spawn(std::move(behavior));
}

inline double clock_of(caf::actor_system& system) {
  return std::chrono::duration<double>(system.clock().now().time_since_epoch()).count();
}

/// Answers a request for credits once they are granted.
caf::result<Grant> reserve_credits(auto* self, Credits& credits, i64 owner, const ReserveCredits& request) {
  auto promise = self->template make_response_promise<Grant>();
  credits.reserve(owner, request.need, request.most, [promise](Grant grant) mutable { promise.deliver(grant); });
  return promise;
}

// The daemon passes a child process's functions, and tests a simulation's.
using BuildFunction = std::function<BuildResult(const BuildRequest&, const Abandon&)>;
using RunFunction = std::function<RunResult(const RunRequest&, const Abandon&)>;
/// `run` is empty if the CPU is no device.
ExecutorActor spawn_executor(caf::actor_system& system, const std::vector<BuildFunction>& builders,
                             const RunFunction& run, int credits, const std::vector<RunFunction>& gpus = {});

/// Is told who can be given work, whenever that changes.
using MembersChanged = std::function<void(std::vector<Offer>)>;
BuilderPoolActor spawn_builder_pool(caf::actor_system& system, const MembersChanged& changed);
RunnerPoolActor spawn_runner_pool(caf::actor_system& system, const MembersChanged& changed);

TrainerActor spawn_trainer(caf::actor_system& system);
/// It takes a model for each task. Their training keeps the executor from timing.
CostModelActor spawn_cost_model(caf::actor_system& system, std::vector<std::shared_ptr<CostModel>> models,
                                const ExecutorActor& executor);
/// Any of them serves any task, but a task must have only one request at a time. `plugins` is null if the job has
/// none.
std::vector<SearchActor> spawn_searches(caf::actor_system& system, const JobPlan& plan, const CostModelActor& model,
                                        const std::shared_ptr<Plugins>& plugins, int count);
PluginBuilderActor spawn_plugin_builder(caf::actor_system& system, const std::shared_ptr<Plugins>& plugins,
                                        const ExecutorActor& executor);
PluginRunnerActor spawn_plugin_runner(caf::actor_system& system, const std::shared_ptr<Plugins>& plugins,
                                      const ExecutorActor& executor);

ModelActor spawn_model_worker(caf::actor_system& system, const std::filesystem::path& programs,
                              const Abandon& abandon);

/// Throws if the database cannot be opened.
StoreActor spawn_store(caf::actor_system& system, const std::filesystem::path& database);

/// What jobs share.
struct Services {
  ExecutorActor executor;  ///< The coordinator's own, whose cores the search uses.
  BuilderPoolActor builders;
  RunnerPoolActor runners;
  StoreActor store;
  int round_size = 1;  ///< Candidates to choose at a time, for each device.
  std::filesystem::path programs;
  std::vector<Offer> own_devices;  ///< Only these can reach a model's file.
  int most_searches = 1;           ///< How many of a job's tasks may choose candidates at once.
};

struct JobStart {
  JobPlan plan;
  JobStatus status;
  std::vector<std::shared_ptr<Claims>> claims;  ///< One for each task.
  /// Is given the status several times a second, and at the end. It must not block.
  std::function<void(JobStatus)> publish;
};

JobActor spawn_job(caf::actor_system& system, Services services, JobStart start);

}  // namespace hone::actors
