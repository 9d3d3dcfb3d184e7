#include "tests/actors/rig.h"

#include <spdlog/spdlog.h>

namespace hone::test {

using namespace actors;

Rig::Rig(const std::function<BuildResult(const BuildRequest&)>& build,
         const std::function<RunResult(const RunRequest&)>& run) {
  spdlog::set_level(spdlog::level::off);
  const BuildFunction builder = [build](const BuildRequest& request, const Abandon&) { return build(request); };
  services_.executor = spawn_executor(
      system_, {builder, builder}, [run](const RunRequest& request, const Abandon&) { return run(request); },
      credits);
  services_.builders = spawn_builder_pool(system_, [](const std::vector<Offer>&) {});
  services_.runners = spawn_runner_pool(system_, [](const std::vector<Offer>&) {});
  services_.store = spawn_store(system_, folder_ / "db");
  services_.round_size = credits / 2;
}

// The actor system then waits for every actor, so a test also fails, by timing out, if one is left alive.
Rig::~Rig() {
  caf::anon_send_exit(services_.builders, caf::exit_reason::user_shutdown);
  caf::anon_send_exit(services_.runners, caf::exit_reason::user_shutdown);
  caf::anon_send_exit(services_.executor, caf::exit_reason::user_shutdown);
  caf::anon_send_exit(services_.store, caf::exit_reason::user_shutdown);
}

JobActor Rig::start(const JobSpec& spec, const Processor& processor) {
  const Enrol member{
      0, {.machine = make_machine(processor, {.memory_bytes = 1 << 30}), .builders = 2, .credits = credits}};
  if (!std::exchange(enrolled_, true)) {
    ask<caf::ok_atom>(system_, services_.builders, member, services_.executor);
    ask<caf::ok_atom>(system_, services_.runners, member, services_.executor);
  }
  JobStart job{.plan = make_plan(spec, processor, member.offer.machine), .publish = [](const JobStatus&) {}};
  job.status = initial_status(ask<i64>(system_, services_.store, spec), job.plan);
  for (size_t task = 0; task < spec.sources.size(); ++task) job.claims.push_back(std::make_shared<Claims>());
  return spawn_job(system_, services_, std::move(job));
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
