#include "actors/job_table.h"

#include <spdlog/spdlog.h>

namespace hone::actors {

void JobTable::open(Services services) {
  std::unique_lock lock(mutex_);
  services_ = std::move(services);
  reconcile(lock);
}

std::vector<JobActor> JobTable::close() {
  const std::scoped_lock lock(mutex_);
  services_.reset();
  std::vector<JobActor> actors;
  for (const auto& [id, running] : running_) caf::anon_send(actors.emplace_back(running.actor), Suspend{});
  changed_.notify_all();
  return actors;
}

void JobTable::set_devices(std::vector<Offer> devices) {
  std::unique_lock lock(mutex_);
  queue_.devices = std::move(devices);
  reconcile(lock);
}

void JobTable::set_builders(const std::vector<Offer>& builders) {
  std::unique_lock lock(mutex_);
  queue_.has_builders = !builders.empty();
  queue_.has_cuda_builders = std::ranges::any_of(builders, &Offer::builds_cuda);
  reconcile(lock);
}

std::string JobTable::place(JobPlan& plan) {
  const std::scoped_lock lock(mutex_);
  return queue_.place(plan, {});
}

i64 JobTable::largest_memory() {
  const std::scoped_lock lock(mutex_);
  i64 largest = 0;
  for (const Offer& device : queue_.devices) largest = std::max(largest, device.machine.hardware.memory_bytes);
  return largest;
}

void JobTable::add(JobPlan plan, JobStatus status) {
  std::unique_lock lock(mutex_);
  const i64 id = status.job;
  const bool held = status.state == JobState::paused;
  if (!held) status.state = JobState::queued;
  queue_.jobs[id] = {std::move(plan), std::move(status), held};
  reconcile(lock);
}

void JobTable::set_held(i64 job, bool held) {
  std::unique_lock lock(mutex_);
  if (const auto found = queue_.jobs.find(job); found != queue_.jobs.end()) found->second.held = held;
  reconcile(lock);
}

bool JobTable::is_held(i64 job) {
  const std::scoped_lock lock(mutex_);
  return queue_.jobs.contains(job) && queue_.jobs.at(job).held;
}

std::optional<JobStatus> JobTable::hold(i64 job) {
  constexpr std::chrono::seconds longest_leave{20};
  set_held(job, true);
  std::unique_lock lock(mutex_);
  const auto is_stuck = [&] { return queue_.jobs.at(job).status.state == JobState::paused; };
  changed_.wait_for(lock, longest_leave, [&] { return !running_.contains(job) || is_stuck(); });
  if (running_.contains(job)) {
    throw std::runtime_error(
        is_stuck() ? fmt::format("job {} is paused already: {}", job, queue_.jobs.at(job).status.waiting)
                   : fmt::format("job {} is busy; try again", job));
  }
  const auto found = queue_.jobs.find(job);
  return found == queue_.jobs.end() ? std::nullopt : std::optional(found->second.status);
}

void JobTable::replace_status(const JobStatus& status) {
  const std::scoped_lock lock(mutex_);
  queue_.jobs.at(status.job).status = status;
  if (status.ended()) queue_.jobs.erase(status.job);
  changed_.notify_all();
}

bool JobTable::cancel_running(i64 job) {
  const std::scoped_lock lock(mutex_);
  const auto found = running_.find(job);
  if (found == running_.end() || found->second.suspending) return false;
  caf::anon_send(found->second.actor, Cancel{});
  return true;
}

std::optional<JobStatus> JobTable::await(i64 job, double seconds) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(seconds),
                    [&] { return !services_ || !queue_.jobs.contains(job); });
  const auto found = queue_.jobs.find(job);
  return found == queue_.jobs.end() ? std::nullopt : std::optional(found->second.status);
}

std::map<i64, JobStatus> JobTable::statuses() {
  const std::scoped_lock lock(mutex_);
  std::map<i64, JobStatus> all;
  for (const auto& [id, entry] : queue_.jobs) all[id] = entry.status;
  return all;
}

JobTable::Totals JobTable::totals() {
  const std::scoped_lock lock(mutex_);
  Totals totals = totals_;
  for (const auto& [id, entry] : queue_.jobs)
    ++(entry.running ? totals.running : entry.held ? totals.paused : totals.queued);
  return totals;
}

void JobTable::reconcile(std::unique_lock<std::mutex>& lock) {
  std::vector<std::pair<i64, JobActor>> started;
  for (const auto& [id, reason] : services_ ? queue_.decide() : std::map<i64, std::string>()) {
    JobQueue::Entry& entry = queue_.jobs.at(id);
    if (!entry.running) {
      entry.status.waiting = reason;
      if (reason.empty()) started.emplace_back(id, start(entry));
    } else if (!reason.empty() && !std::exchange(running_.at(id).suspending, true)) {
      spdlog::info("job {} has to wait: {}", id, reason);
      caf::anon_send(running_.at(id).actor, Suspend{});
    }
  }
  changed_.notify_all();
  // Unlock first: if the actor has exited already, `on_exit` is called at once and takes the lock.
  lock.unlock();
  for (const auto& [id, actor] : started)
    actor->attach_functor(
        [table = shared_from_this(), job = id](const caf::error& reason) { table->on_exit(job, reason); });
}

JobActor JobTable::start(JobQueue::Entry& entry) {
  entry.running = true;
  entry.status.state = JobState::running;
  JobStart job{entry.plan, entry.status, {}, [table = shared_from_this()](JobStatus status) {
                 table->update(std::move(status));
               }};
  std::erase_if(claims_, [](const auto& known) { return known.second.expired(); });
  for (int task = 0; task < count_of(entry.plan.tasks); ++task) {
    const RecordKey key = entry.plan.key_of(task);
    std::shared_ptr<Claims>& claims = job.claims.emplace_back();
    for (const auto& [known, shared] : claims_) {
      if (!claims && known == key) claims = shared.lock();
    }
    if (!claims) claims_.emplace_back(key, claims = std::make_shared<Claims>());
  }
  return running_[entry.status.job].actor = spawn_job(system_, *services_, std::move(job));
}

void JobTable::update(JobStatus status) {
  const std::scoped_lock lock(mutex_);
  JobStatus& known = queue_.jobs.at(status.job).status;
  totals_.trials += status.trials() - known.trials();
  for (auto& [activity, seconds] : totals_.spent) seconds += status.spent[activity] - known.spent[activity];
  if (status.state != known.state) changed_.notify_all();
  known = std::move(status);
}

void JobTable::on_exit(i64 job, const caf::error& reason) {
  std::unique_lock lock(mutex_);
  running_.erase(job);
  JobQueue::Entry& entry = queue_.jobs.at(job);
  entry.running = false;
  if (entry.status.ended()) {
    queue_.jobs.erase(job);
  } else if (reason && services_) {
    // It is not restarted automatically, since it might crash again and again.
    spdlog::error("job {} is paused by an internal error: {}", job, system_.render(reason));
    entry.held = true;
    entry.status.state = JobState::paused;
  }
  reconcile(lock);
}

}  // namespace hone::actors
