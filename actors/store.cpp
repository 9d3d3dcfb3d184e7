#include "actors/ask.h"
#include "actors/spawn.h"

namespace hone::actors {

StoreActor spawn_store(caf::actor_system& system, const std::filesystem::path& database) {
  return spawn_blocking(system, [store = std::make_shared<Store>(database)]() -> StoreActor::behavior_type {
    return {[store](const FindRecords& query) {
              return guarded([&] {
                return RecordPage{query.family.empty()
                                      ? store->records_for(query.key, query.limit)
                                      : store->relatives(query.key, query.family, query.flop, query.limit)};
              });
            },
            [store](const FindLatest& query) {
              return guarded([&] { return RecordPage{store->latest_on_any_machine(query.key)}; });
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
