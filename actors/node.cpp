#include "actors/node.h"

#include <spdlog/spdlog.h>

#include "service/tuning/anchor_tasks.h"
#include "support/errors.h"
#include "target/gpu.h"

namespace hone::actors {
namespace {

/// Trials that are not stored by then, such as on a full disk, were never reported either, so they can be dropped.
constexpr std::chrono::seconds longest_shutdown{2};

JobStatus status_of(const StoredJob& job) {
  return job.status.empty() ? JobStatus{.job = job.id} : Json::parse(job.status).get<JobStatus>();
}

std::string cuda_advice(const CudaSupport& here) {
  std::string found = here.without_gpus.empty() ? here.without_compiler : here.without_gpus;
  for (const Machine& gpu : here.gpus)
    found += fmt::format("{}{} is {}", found.empty() ? "" : "; ", gpu.hardware.model, gpu.processor.name);
  return fmt::format(
      ". Hone tunes for sm_{} and later. On this machine: {}. 'hone sample' writes candidates with no device",
      oldest_architecture, found);
}

}  // namespace

Node::Node(caf::actor_system& system, const Settings& settings, const std::filesystem::path& database)
    : system_(system),
      most_jobs_(settings.queued_jobs),
      table_(std::make_shared<JobTable>(system, settings.running_jobs)),
      services_{.store = spawn_store(system, database)},
      executor_(system, settings),
      targets_(executor_, database.parent_path()) {
  services_.executor = executor_.actor();
  services_.programs = executor_.programs();
  services_.own_devices = executor_.offer().devices();
  services_.builders = spawn_builder_pool(system, std::bind_front(&JobTable::set_builders, table_));
  services_.runners = spawn_runner_pool(system, std::bind_front(&JobTable::set_devices, table_));
  services_.most_searches = executor_.offer().machine.hardware.cores;
  // A device has credits for several rounds, so the later ones are chosen while the first are being built.
  services_.round_size = std::max(2, executor_.offer().builders);
  ask<caf::ok_atom>(system, services_.builders, Enrol{0, executor_.offer()}, executor_.actor());
  ask<caf::ok_atom>(system, services_.runners, Enrol{0, executor_.offer()}, executor_.actor());
  load_jobs();
  table_->open(services_);
}

Node::~Node() {
  shut_down();
  caf::anon_send_exit(services_.builders, caf::exit_reason::user_shutdown);
  caf::anon_send_exit(services_.runners, caf::exit_reason::user_shutdown);
  caf::anon_send_exit(services_.store, caf::exit_reason::user_shutdown);
}

void Node::shut_down() {
  stopping_ = true;
  const std::vector<JobActor> jobs = table_->close();
  const caf::scoped_actor self(system_);
  for (const JobActor& job : jobs) self->monitor(job);
  size_t gone = 0;
  for (bool late = false; gone < jobs.size() && !late;)
    self->receive([&](const caf::down_msg&) { ++gone; }, caf::after(longest_shutdown) >> [&] { late = true; });
  for (const JobActor& job : jobs) self->send_exit(job, caf::exit_reason::user_shutdown);
  executor_.withdraw(every_job);
  executor_.withdraw(no_job);
}

JobPlan Node::plan(JobSpec spec) {
  const auto [wanted, machine] = targets_.resolve(spec);
  JobPlan plan = plan_for(std::move(spec), wanted, machine);
  table_->place(plan);
  return plan;
}

JobPlan Node::plan_for(JobSpec spec, const Processor& wanted, const Machine& machine) {
  if (spec.model && spec.sources.empty()) {
    ModelReply described = work_on_model({.model = *spec.model, .target = {wanted}});
    spec.sources = std::move(described.kernels);
    spec.call_counts = std::move(described.call_counts);
    spec.nodes = std::move(described.nodes);
    spec.model->weight_bytes = described.weight_bytes;
    spec.model->digest = described.digest;
    spec.model->warning = described.warning;
  }
  return make_plan(std::move(spec), wanted, machine);
}

ModelReply Node::work_on_model(const ModelRequest& request) {
  if (!request.model.path.starts_with('/'))
    throw InputError("a model's path must be absolute, since the daemon opens it");
  for (const std::string& path : {request.model.inputs, request.model.expect}) {
    if (!path.empty() && !path.starts_with('/'))
      throw InputError("an .npz file's path must be absolute, since the daemon opens it");
  }
  return ask_model_process(services_.programs, request, [this] { return stopping(); });
}

i64 Node::submit(JobPlan plan, bool may_wait) {
  plan = with_anchor_tasks(std::move(plan));
  check_runnable(plan, std::max(table_->largest_memory(), executor_.offer().machine.hardware.memory_bytes));
  examine_plugins(plan, services_.programs);
  if (!may_wait && can_emulate(plan.spec.target) && !table_->place(plan).empty()) {
    if (!plan.spec.builder.empty())
      throw InputError("with no device for its target, a plug-in that builds needs one that runs");
    plan.spec.estimated = true;
  }
  if (const std::string reason = table_->place(plan); !reason.empty() && !may_wait)
    throw std::runtime_error(reason + (is_cuda(plan.spec.target) ? cuda_advice(executor_.cuda()) : "") +
                             "; 'hone submit' would wait for one" +
                             (plan.spec.target.starts_with("cpu:") ? ", and --estimate needs none" : ""));
  const std::scoped_lock lock(steering_);
  if (const auto jobs = totals(); jobs.running + jobs.queued + jobs.paused >= most_jobs_)
    throw runtime_failure("the queue holds {} jobs at most; wait for one to end", most_jobs_);
  JobSpec stored = plan.spec;
  stored.plugins.keep_only_paths();
  const auto id = ask_store<i64>(std::move(stored));
  JobStatus status = initial_status(id, plan);
  table_->add(std::move(plan), std::move(status));
  return id;
}

void Node::load_jobs() {
  for (const StoredJob& job : ask_store<Jobs>(FindJobs{0, true}).jobs) {
    JobStatus status = status_of(job);
    try {
      const JobPlan resumed = plan(Json::parse(job.spec).get<JobSpec>());
      table_->add(resumed, job.status.empty() ? initial_status(job.id, resumed) : status);
    } catch (const InputError& error) {
      spdlog::error("job {} cannot go on: {}", job.id, error.what());
      status.state = JobState::failed;
      status.stop_reason = StopReason::error;
      status.error = error.what();
      ask_store<caf::ok_atom>(SaveProgress{status});
    }
  }
}

JobStatus Node::status(i64 job, double wait_seconds) {
  if (std::optional<JobStatus> live = table_->await(job, wait_seconds)) return *live;
  const Jobs stored = job > 0 ? ask_store<Jobs>(FindJobs{job}) : Jobs{};
  if (stored.jobs.empty()) throw input_error("there is no job {}", job);
  return status_of(stored.jobs[0]);
}

bool Node::change_state(i64 job, JobState state) {
  const bool was_held = table_->is_held(job);
  try {
    std::optional<JobStatus> changed = table_->hold(job);
    if (!changed) return false;
    changed->state = state;
    if (changed->ended()) {
      changed->stop_reason = StopReason::cancelled;
      changed->waiting.clear();
    }
    ask_store<caf::ok_atom>(SaveProgress{*changed});
    table_->replace_status(*changed);
  } catch (...) {
    table_->set_held(job, was_held);
    throw;
  }
  table_->set_held(job, state == JobState::paused);
  return true;
}

void Node::pause(i64 job) {
  const std::scoped_lock lock(steering_);
  if (status(job, 0).ended() || !change_state(job, JobState::paused)) throw input_error("job {} has ended", job);
}

void Node::resume(i64 job) {
  const std::scoped_lock lock(steering_);
  if (status(job, 0).ended()) throw input_error("job {} has ended", job);
  if (table_->is_held(job)) change_state(job, JobState::queued);
}

void Node::cancel(i64 job) {
  const std::scoped_lock lock(steering_);
  if (!table_->cancel_running(job)) change_state(job, JobState::cancelled);
}

std::vector<JobStatus> Node::jobs() {
  const std::map<i64, JobStatus> live = table_->statuses();
  return mapped(ask_store<Jobs>(FindJobs{}).jobs, [&](const StoredJob& job) {
    return !job.ended && live.contains(job.id) ? live.at(job.id) : status_of(job);
  });
}

}  // namespace hone::actors
