#include "tests/actors/rig.h"

#include <spdlog/spdlog.h>

namespace hone::test {

using namespace actors;

Rig::Rig(const std::function<BuildResult(const BuildRequest&)>& build,
         std::function<RunResult(const RunRequest&)> run) {
  spdlog::set_level(spdlog::level::off);
  services_.cores = spawn_cores(system_);
  services_.builders =
      spawn_builder_pool(system_, {spawn_builder(system_, build), spawn_builder(system_, build)}, services_.cores);
  services_.runners = spawn_runner_pool(system_, {spawn_device(system_, std::move(run))}, credits, services_.cores);
  services_.store = spawn_store(system_, folder_ / "db");
  services_.round_size = credits / 2;
}

// The actor system then waits for every actor, so a test also fails, by timing out, if one is left alive.
Rig::~Rig() {
  caf::anon_send_exit(services_.builders, caf::exit_reason::user_shutdown);
  caf::anon_send_exit(services_.runners, caf::exit_reason::user_shutdown);
  caf::anon_send_exit(services_.cores, caf::exit_reason::user_shutdown);
}

JobActor Rig::start(const JobSpec& spec, const Processor& processor) {
  const JobPlan plan = make_plan(spec, processor, Host());
  return spawn_job(system_, services_, plan, initial_status(ask<i64>(system_, services_.store, spec), plan));
}

JobStatus Rig::finish(const JobActor& job, i64 id) {
  caf::scoped_actor(system_)->wait_for(job);
  return Json::parse(ask<Jobs>(system_, services_.store, FindJobs{id}).jobs.at(0).status).get<JobStatus>();
}

std::vector<Record> Rig::records(i64 job) {
  return ask<RecordPage>(system_, services_.store, ListRecords{job, 0, 100'000}).records;
}

int Rig::credits_in_use() { return ask<PoolStatus>(system_, services_.runners, caf::get_atom_v).credits_in_use; }

}  // namespace hone::test
