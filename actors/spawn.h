#pragma once

#include "actors/protocols.h"
#include "measure/children.h"

namespace hone::actors {

/// The settings that every actor system of Hone's has.
void configure(caf::actor_system_config& config);

CoresActor spawn_cores(caf::actor_system& system);

// Workers block, so each has a thread. The daemon passes a child process's function, and tests a simulation's.
BuilderActor spawn_builder(caf::actor_system& system, std::function<BuildResult(const BuildRequest&)> build);
DeviceActor spawn_device(caf::actor_system& system, std::function<RunResult(const RunRequest&)> run);

BuilderPoolActor spawn_builder_pool(caf::actor_system& system, std::vector<BuilderActor> builders,
                                    CoresActor cores);
RunnerPoolActor spawn_runner_pool(caf::actor_system& system, std::vector<DeviceActor> devices,
                                  int credits_per_device, CoresActor cores);

CostModelActor spawn_cost_model(caf::actor_system& system, const std::string& name, u64 seed);
SearchActor spawn_search(caf::actor_system& system, Task task, const std::string& strategy, CostModelActor model,
                         u64 seed);

/// Throws if the database cannot be opened.
StoreActor spawn_store(caf::actor_system& system, const std::filesystem::path& database);

/// What jobs share.
struct Services {
  CoresActor cores;
  BuilderPoolActor builders;
  RunnerPoolActor runners;
  StoreActor store;
  int round_size = 1;  ///< At most the credits of a device.
  std::string node;
  /// Stops an owner's work that has already begun. Queued work is dropped through the pools.
  std::function<void(i64 owner, bool abandoned)> set_abandoned = [](i64, bool) {};
};

JobActor spawn_job(caf::actor_system& system, Services services, JobPlan plan, JobStatus status);

}  // namespace hone::actors
