#include "actors/node.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "actors/ask.h"
#include "support/error.h"

namespace hone::actors {
namespace {

constexpr int most_builders = 8;
constexpr size_t most_running_jobs = 64;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

JobStatus status_of(const StoredJob& job) {
  return job.status.empty() ? JobStatus{.job = job.id} : Json::parse(job.status).get<JobStatus>();
}

}  // namespace

/// What actors' threads also reach, and may hold after the node has gone.
struct Node::Shared {
  std::mutex mutex;
  std::map<i64, JobActor> jobs;
  std::map<std::string, Processor> processors;
  std::set<i64> abandoned;
  bool stopping = false;

  Abandon abandon_for(i64 owner) {
    return [this, owner] {
      const std::scoped_lock lock(mutex);
      return stopping || abandoned.contains(owner);
    };
  }
};

Node::Node(caf::actor_system& system, const std::filesystem::path& database, const std::filesystem::path& programs)
    : system_(system), host_(detect_host()), shared_(std::make_shared<Shared>()) {
  const auto keep = [&](auto actor) {
    actors_.push_back(caf::actor_cast<caf::actor>(actor));
    return actor;
  };
  services_.store = keep(spawn_store(system, database));
  services_.cores = keep(spawn_cores(system));
  std::vector<BuilderActor> builders;
  for (int count = std::min(host_.threads, most_builders); count > 0; --count) {
    auto child = std::make_shared<BuilderProcess>(programs / "hone-builder");
    builders.push_back(keep(spawn_builder(system, [child, shared = shared_](const BuildRequest& request) {
      return child->build(request, shared->abandon_for(request.owner));
    })));
  }
  auto child = std::make_shared<RunnerProcess>(programs / "hone-runner");
  const DeviceActor device = keep(spawn_device(system, [child, shared = shared_](const RunRequest& request) {
    RunResult result = child->run(request, shared->abandon_for(request.owner));
    result.device = "cpu";
    return result;
  }));
  // A device has credits for several rounds, so the later ones are chosen while the first are being built.
  services_.round_size = std::max(2, count_of(builders));
  const int credits = std::max(16, 4 * services_.round_size);
  services_.builders = keep(spawn_builder_pool(system, std::move(builders), services_.cores));
  services_.runners = keep(spawn_runner_pool(system, {device}, credits, services_.cores));
  services_.node = host_name();
  services_.set_abandoned = [shared = shared_](i64 owner, bool abandoned) {
    const std::scoped_lock lock(shared->mutex);
    if (abandoned) shared->abandoned.insert(owner);
    if (!abandoned) shared->abandoned.erase(owner);
  };
}

Node::~Node() {
  shut_down();
  for (const caf::actor& actor : actors_) caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
}

void Node::shut_down() {
  std::map<i64, JobActor> jobs;
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->stopping = true;
    jobs = shared_->jobs;
  }
  const caf::scoped_actor self(system_);
  for (const auto& [id, job] : jobs) {
    self->send_exit(job, caf::exit_reason::user_shutdown);
    self->wait_for(job);
  }
  // Clients' queued builds must not be left waiting.
  self->send(services_.builders, DropWork{0});
}

bool Node::stopping() {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->stopping;
}

BuildResult Node::build(BuildRequest request) {
  if (stopping()) throw std::runtime_error("the daemon is stopping");
  auto result = ask<BuildResult>(system_, services_.builders, std::move(request));
  if (result.input_at_fault) throw InputError(result.message);
  if (result.outcome != Outcome::ok) throw std::runtime_error(result.message);
  return result;
}

Processor Node::processor(const std::string& name) {
  {
    const std::scoped_lock lock(shared_->mutex);
    if (shared_->processors.contains(name)) return shared_->processors[name];
  }
  Processor described =
      build({.product = BuildRequest::Product::processor, .target = {.processor = {.name = name}}}).processor;
  const std::scoped_lock lock(shared_->mutex);
  return shared_->processors[name] = std::move(described);
}

JobPlan Node::plan(JobSpec spec) {
  const Processor wanted = processor(processor_named_by(spec.target));
  return make_plan(std::move(spec), wanted, host_);
}

i64 Node::submit(const JobPlan& plan) {
  check_runnable(plan, processor(""));
  if (running_jobs() >= static_cast<int>(most_running_jobs)) {
    throw std::runtime_error(
        fmt::format("the daemon runs {} jobs at most; wait for one to end", most_running_jobs));
  }
  const auto id = ask<i64>(system_, services_.store, plan.spec);
  start(plan, initial_status(id, plan));
  return id;
}

void Node::start(JobPlan plan, JobStatus status) {
  const i64 id = status.job;
  std::unique_lock lock(shared_->mutex);
  if (shared_->stopping) return;
  const JobActor job = shared_->jobs[id] = spawn_job(system_, services_, std::move(plan), std::move(status));
  lock.unlock();
  job->attach_functor([id, shared = shared_] {
    const std::scoped_lock inner(shared->mutex);
    shared->jobs.erase(id);
  });
}

void Node::resume_jobs() {
  for (const StoredJob& job : ask<Jobs>(system_, services_.store, FindJobs{0, true}).jobs) {
    JobStatus status = status_of(job);
    try {
      const JobPlan resumed = plan(Json::parse(job.spec).get<JobSpec>());
      check_runnable(resumed, processor(""));
      start(resumed, job.status.empty() ? initial_status(job.id, resumed) : status);
    } catch (const std::exception& error) {
      spdlog::error("job {} cannot go on: {}", job.id, error.what());
      status.state = "failed";
      status.stop_reason = "error";
      status.error = error.what();
      ask<caf::ok_atom>(system_, services_.store, SaveProgress{status});
    }
  }
}

JobActor Node::find(i64 job) {
  const std::scoped_lock lock(shared_->mutex);
  const auto found = shared_->jobs.find(job);
  return found == shared_->jobs.end() ? JobActor() : found->second;
}

JobStatus Node::status(i64 job, double wait_seconds) {
  if (const JobActor actor = find(job)) {
    std::optional<JobStatus> live;
    const caf::scoped_actor self(system_);
    // If the job exits meanwhile, the store has its last word.
    self->request(actor, std::chrono::milliseconds(static_cast<i64>(1000 * wait_seconds) + 2000),
                  AwaitJob{wait_seconds})
        .receive([&](JobStatus& answer) { live = std::move(answer); }, [](const caf::error&) {});
    if (live) return *live;
  }
  const Jobs stored = job > 0 ? ask<Jobs>(system_, services_.store, FindJobs{job}) : Jobs{};
  if (stored.jobs.empty()) throw InputError(fmt::format("there is no job {}", job));
  return status_of(stored.jobs[0]);
}

void Node::cancel(i64 job) {
  if (const JobActor actor = find(job)) caf::anon_send(actor, Cancel{job});
}

std::vector<JobStatus> Node::jobs() {
  std::vector<JobStatus> all;
  for (const StoredJob& job : ask<Jobs>(system_, services_.store, FindJobs{}).jobs)
    all.push_back(job.ended ? status_of(job) : status(job.id, 0));
  return all;
}

int Node::running_jobs() {
  const std::scoped_lock lock(shared_->mutex);
  return count_of(shared_->jobs);
}

}  // namespace hone::actors
