#include <spdlog/spdlog.h>

#include <caf/scheduler/test_coordinator.hpp>
#include <catch2/catch.hpp>
#include <random>

#include "actors/job_table.h"
#include "tests/simulated/work.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

using namespace actors;

/// A coordinator's real actors and its workers' real executors, on one thread. A seed decides which actor goes
/// next, how far the clock steps, what becomes of each reply, and when workers come and go.
class World {
 public:
  explicit World(u64 seed) : rng_(seed) {
    services_ = {spawn_executor(system_, {}, nullptr, 1),
                 spawn_builder_pool(system_, std::bind_front(&JobTable::set_builders, table_)),
                 spawn_runner_pool(system_, std::bind_front(&JobTable::set_devices, table_)),
                 spawn_store(system_, ":memory:"), 2};
    table_->open(services_);
    for (i64 count = 1 + below(3); count > 0; --count) join();
    for (i64 count = 1 + below(3); count > 0; --count) submit();
  }

  ~World() {
    for (const JobActor& job : table_->close()) end(job);
    for (const Worker& worker : workers_) {
      end(worker.executor);
      end(worker.link);
    }
    end(services_.executor);
    end(services_.builders);
    end(services_.runners);
    end(services_.store);
    scheduler_.run();
  }
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  void run() {
    for (int steps = 0; !table_->statuses().empty(); ++steps) {
      if (steps == 20'000) FAIL("the jobs do not end");
      // Faults stop in the end, so that every job can.
      if (steps < 150) disturb();
      if (steps == 150) calm_down();
      run_some(1 + below(40));
      // It leaps only while all are idle, as time does in which a reply is awaited.
      const bool leaps = steps >= 100 && !scheduler_.has_job();
      if (!scheduler_.has_job() || one_in(4))
        scheduler_.advance_time(std::chrono::milliseconds(i64{1} << below(leaps ? 19 : 11)));
      check_meanwhile();
    }
  }

  void check_end() {
    std::set<std::pair<std::string, std::string>> programs;
    for (const StoredJob& job : call<Jobs>(services_.store, FindJobs{}).jobs) {
      const auto status = Json::parse(job.status).get<JobStatus>();
      CAPTURE(job.status);
      REQUIRE(status.state == JobState::finished);
      REQUIRE(status.trials() == status.trial_budget);
      const std::vector<Record> records = call<RecordPage>(services_.store, ListRecords{job.id, 0, 1000}).records;
      REQUIRE(count_of(records) == status.trial_budget);
      for (const Record& record : records) {
        REQUIRE(programs.emplace(record.key.workload, record.program).second);
        // No broken worker's verdict stands, and each answer went to its own request.

        REQUIRE(record.seconds == simulated_seconds(std::stoull(record.program, nullptr, 16)));
      }
    }
    REQUIRE(call<PoolStatus>(services_.runners, caf::get_atom_v).credits_in_use == 0);
  }

  std::map<std::string, int> faults;

 private:
  struct Config : caf::actor_system_config {
    Config() {
      configure(*this);
      set("scheduler.policy", caf::atom("testing"));
    }
  };

  struct Worker {
    int credits = 0;
    bool alive = true;
    ExecutorActor executor;
    caf::actor link;
    std::set<i64> runs;  ///< That it has been given, and has neither answered nor been told to give up.
  };

  i64 below(i64 limit) { return static_cast<i64>(rng_() % limit); }
  bool one_in(i64 chances) { return below(chances) == 0; }
  bool fault(const char* name, i64 chances) {
    if (calm_ || !one_in(chances)) return false;
    ++faults[name];
    return true;
  }
  bool is_witness(const Worker& worker) const { return has_witness_ && &worker == &workers_.front(); }
  static void end(const auto& actor) { caf::anon_send_exit(actor, caf::exit_reason::user_shutdown); }

  void run_some(i64 count) {
    for (; count > 0 && scheduler_.has_job(); --count) {
      std::swap(scheduler_.jobs.front(), scheduler_.jobs[below(count_of(scheduler_.jobs))]);
      scheduler_.run_once();
    }
  }

  template <class Answer, class Handle, class Request>
  Answer call(const Handle& actor, Request request) {
    std::optional<Answer> answer;
    system_.spawn([&](caf::event_based_actor* self) {
      self->request(actor, no_timeout, request).then([&](Answer& value) { answer = value; });
    });
    while (!answer) run_some(1);
    return *answer;
  }

  template <class Report, class Order, class Pool>
  void relay(caf::event_based_actor* self, Worker& worker, const Order& order, const Pool& pool) {
    if (!worker.alive) return;
    self->request(worker.executor, no_timeout, order)
        .then(
            [=, this, &worker](const Report& report) {
              if constexpr (std::is_same_v<Report, RunReport>) worker.runs.erase(report.ticket);
              if (is_witness(worker)) return self->anon_send(pool, report);
              if (fault("dropped", 60)) return;
              for (int copies = fault("repeated", 10) ? 2 : 1; copies > 0; --copies)
                self->delayed_anon_send(
                    pool, std::chrono::milliseconds(fault("delayed", 8) ? i64{1} << below(22) : 0), report);
            },
            [](const caf::error&) {});
  }

  void join() {
    const i64 node = count_of(workers_);
    Worker& worker = workers_.emplace_back(Worker{static_cast<int>(1 + below(5))});
    const bool is_broken = node > 0 && has_witness_ && faults["broken"] == 0 && fault("broken", 2);
    worker.executor = spawn_executor(
        system_, {[](const BuildRequest& request, const Abandon&) { return simulate(request); }},
        [=](const RunRequest& request, const Abandon&) {
          return is_broken && request.purpose == RunRequest::Purpose::trial ? Running::broken("planted")
                                                                            : simulate(request);
        },
        worker.credits);
    worker.link = system_.spawn([this, &worker](caf::event_based_actor* self) -> caf::behavior {
      return {[=, this, &worker](const BuildOrder& order) {
                relay<BuildReport>(self, worker, order, services_.builders);
              },
              [=, this, &worker](const RunOrder& order) {
                worker.runs.insert(order.ticket);
                exceeded_ = exceeded_ || count_of(worker.runs) > worker.credits;
                relay<RunReport>(self, worker, order, services_.runners);
              },
              [&worker](Withdraw request) {
                if (request.runs && request.owner == every_job) worker.runs.clear();
                caf::anon_send(worker.executor, request);
              }};
    });
    const Enrol member{node, {std::to_string(node), "", machine_, 1, worker.credits}};
    caf::anon_send(services_.builders, member, caf::actor_cast<ExecutorActor>(worker.link));
    caf::anon_send(services_.runners, member, caf::actor_cast<ExecutorActor>(worker.link));
    int credits = 0;
    for (const Worker& each : workers_) credits += each.alive ? each.credits : 0;
    most_credits_ = std::max(most_credits_, credits);
  }

  /// Replies that are on their way still arrive, late.
  void kill(i64 node) {
    if (is_witness(workers_[node])) return;
    workers_[node].alive = false;
    caf::anon_send(services_.builders, Leave{node});
    caf::anon_send(services_.runners, Leave{node});
  }

  void submit() {
    const JobSpec spec{.sources = {source_of(matmul(12 + below(2), 20, 9))},
                       .trials = 2 + below(12),
                       .seed = rng_() >> 1,
                       .strategy = "replay-trace",
                       .cost_model = "random",
                       .priority = one_in(5) ? 1 : 0};
    const JobPlan plan = make_plan(spec, machine_.processor, machine_);
    table_->add(plan, initial_status(jobs_ = call<i64>(services_.store, spec), plan));
  }

  void disturb() {
    if (fault("killed", 25)) kill(below(count_of(workers_)));
    if (one_in(25)) join();
    if (fault("paused", 40)) table_->set_held(1 + below(jobs_), true);
    if (one_in(10)) table_->set_held(1 + below(jobs_), false);
  }

  void calm_down() {
    calm_ = true;
    join();
    for (i64 job = 1; job <= jobs_; ++job) table_->set_held(job, false);
  }

  void check_meanwhile() {
    if (exceeded_) FAIL("a device was given more runs than it has credits");
    if (!one_in(8)) return;
    REQUIRE(call<PoolStatus>(services_.runners, caf::get_atom_v).credits_in_use <= most_credits_);
    for (const auto& [job, status] : table_->statuses())
      REQUIRE(status.trials() <= count_of(call<RecordPage>(services_.store, ListRecords{job, 0, 1000}).records));
  }

  std::mt19937_64 rng_;
  Machine machine_ = make_machine(fixed_target().processor, {.model = "test", .cores = 2, .memory_bytes = 1 << 30});
  Config config_;
  caf::actor_system system_{config_};
  caf::scheduler::test_coordinator& scheduler_ =
      dynamic_cast<caf::scheduler::test_coordinator&>(system_.scheduler());
  std::shared_ptr<JobTable> table_ = std::make_shared<JobTable>(system_, 2);
  Services services_;
  std::deque<Worker> workers_;
  i64 jobs_ = 0;
  int most_credits_ = 0;
  bool exceeded_ = false;
  /// A worker that nothing befalls. Only with one to compare with can one broken device be told apart.
  bool has_witness_ = one_in(4);
  bool calm_ = false;
};

void try_seeds(u64 first, u64 count) {
  spdlog::set_level(spdlog::level::off);
  std::map<std::string, int> faults;
  for (u64 seed = first; seed < first + count; ++seed) {
    CAPTURE(seed);
    World world(seed);
    world.run();
    world.check_end();
    for (const auto& [name, times] : world.faults) faults[name] += times;
  }
  for (const char* name : {"dropped", "delayed", "repeated", "killed", "paused", "broken"}) CHECK(faults[name] > 0);
}

}  // namespace

TEST_CASE("whatever becomes of replies and workers, no trial is lost or counted twice, and no credit exceeded") {
  try_seeds(0, 2000);
}

TEST_CASE("the same for many more seeds", "[.long]") { try_seeds(2000, 20'000); }

}  // namespace hone::test
