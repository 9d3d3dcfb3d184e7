#include "actors/ask.h"
#include "actors/spawn.h"
#include "backend/common/version.h"

namespace hone::actors {

StoreActor spawn_store(caf::actor_system& system, const std::filesystem::path& database) {
  return spawn_blocking(system, [store = std::make_shared<Store>(database)]() -> StoreActor::behavior_type {
    const auto find_records = [store](const FindRecords& query) {
      if (query.family.empty()) return store->records_for(query.key, query.least_seconds);
      return RecordPage{store->relatives(query.key, query.family, query.flop, query.limit)};
    };
    const auto save_progress = [store](const SaveProgress& request) {
      const JobStatus& status = request.status;
      const std::string checked =
          status.model && status.model->check != ModelCheck::none ? status.model->digest : "";
      store->save_progress({status.job, status.ended(), "", to_text(Json(status)), checked}, request.records);
      return caf::ok_atom_v;
    };
    return {guarded<const FindRecords>(find_records),
            guarded<const FindRecent>(
                [store](auto& query) { return store->recent(query.key, codegen_version, query.per_kernel); }),
            guarded<const FindLatest>(
                [store](auto& query) { return RecordPage{store->best_of_each_key(query.workload)}; }),
            guarded<const ListRecords>(
                [store](auto& query) { return store->page(query.job, query.after_id, query.limit); }),
            guarded<const MergeRecords>([store](auto& request) { return store->merge(request.records); }),
            guarded<const SaveProgress>(save_progress),
            guarded<const JobSpec>([store](auto& spec) { return store->add_job(to_text(Json(spec))); }),
            guarded<const FindJobs>([store](auto& query) {
              return Jobs{query.checked_model.empty() ? store->jobs(query.id, query.unfinished_only)
                                                      : store->checks_of(query.checked_model)};
            })};
  });
}

}  // namespace hone::actors
