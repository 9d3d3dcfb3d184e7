#include "actors/ask.h"
#include "actors/spawn.h"

namespace hone::actors {

StoreActor spawn_store(caf::actor_system& system, const std::filesystem::path& database) {
  return spawn_blocking(system, [store = std::make_shared<Store>(database)]() -> StoreActor::behavior_type {
    return {[store](const FindRecords& query) {
              return guarded([&] {
                return query.family.empty()
                           ? store->records_for(query.key, query.least_seconds)
                           : RecordPage{store->relatives(query.key, query.family, query.flop, query.limit)};
              });
            },
            [store](const FindLatest& query) {
              return guarded([&] { return RecordPage{store->best_of_each_key(query.workload)}; });
            },
            [store](const ListRecords& query) {
              return guarded([&] { return store->page(query.job, query.after_id, query.limit); });
            },
            [store](const MergeRecords& request) { return guarded([&] { return store->merge(request.records); }); },
            [store](const SaveProgress& request) {
              return guarded([&] {
                const JobStatus& status = request.status;
                const std::string checked =
                    status.model && status.model->check != ModelCheck::none ? status.model->digest : "";
                store->save_progress({status.job, status.ended(), "", to_text(Json(status)), checked},
                                     request.records);
                return caf::ok_atom_v;
              });
            },
            [store](const JobSpec& spec) { return guarded([&] { return store->add_job(to_text(Json(spec))); }); },
            [store](const FindJobs& query) {
              return guarded([&] {
                return Jobs{query.checked_model.empty() ? store->jobs(query.id, query.unfinished_only)
                                                        : store->checks_of(query.checked_model)};
              });
            }};
  });
}

}  // namespace hone::actors
