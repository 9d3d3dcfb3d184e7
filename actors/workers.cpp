#include "actors/ask.h"
#include "actors/spawn.h"

namespace hone::actors {

void configure(caf::actor_system_config& config) {
  config.add_message_types<caf::id_block::hone>();
  // Work stealing wakes hundreds of times a second, even when idle, which would disturb timing.
  config.set("scheduler.policy", caf::atom("sharing"));
  config.set("scheduler.max-threads", 2);
}

BuilderActor spawn_builder(caf::actor_system& system, std::function<BuildResult(const BuildRequest&)> build) {
  return system.spawn<caf::detached>([build = std::move(build)]() -> BuilderActor::behavior_type {
    return {[build](const BuildRequest& request) { return guarded([&] { return build(request); }); }};
  });
}

DeviceActor spawn_device(caf::actor_system& system, std::function<RunResult(const RunRequest&)> run) {
  return system.spawn<caf::detached>([run = std::move(run)]() -> DeviceActor::behavior_type {
    return {[run](const RunRequest& request) { return guarded([&] { return run(request); }); }};
  });
}

StoreActor spawn_store(caf::actor_system& system, const std::filesystem::path& database) {
  return system.spawn<caf::detached>([store = std::make_shared<Store>(database)]() -> StoreActor::behavior_type {
    return {[store](const FindRecords& query) {
              return guarded([&] {
                return RecordPage{query.family.empty()
                                      ? store->records_for(query.key, query.limit)
                                      : store->relatives(query.key, query.family, query.flop, query.limit)};
              });
            },
            [store](const ListRecords& query) {
              return guarded([&] { return store->page(query.job, query.after_id, query.limit); });
            },
            [store](const MergeRecords& request) { return guarded([&] { return store->merge(request.records); }); },
            [store](const SaveProgress& request) {
              return guarded([&] {
                const JobStatus& status = request.status;
                store->save_progress({status.job, status.ended(), "", to_text(Json(status))}, request.records);
                return caf::ok_atom_v;
              });
            },
            [store](const JobSpec& spec) { return guarded([&] { return store->add_job(to_text(Json(spec))); }); },
            [store](const FindJobs& query) {
              return guarded([&] { return Jobs{store->jobs(query.id, query.unfinished_only)}; });
            }};
  });
}

}  // namespace hone::actors
