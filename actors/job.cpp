#include <spdlog/spdlog.h>

#include <bit>

#include "actors/ask.h"
#include "actors/lease.h"
#include "actors/spawn.h"
#include "search/cost/roofline.h"
#include "service/tuning/journal.h"

namespace hone::actors {
namespace {

using Product = BuildRequest::Product;
using Purpose = RunRequest::Purpose;

constexpr std::chrono::milliseconds tick{100};
constexpr i64 relatives_wanted = 4;
constexpr int largest_round = 64;

/// Carries a session's decisions to the other actors, and their answers back.
class Job {
 public:
  Job(JobActor::pointer self, Services services, JobStart start)
      : self_(self),
        services_(std::move(services)),
        claims_(std::move(start.claims)),
        publish_(std::move(start.publish)),
        journal_(start.status, clock()),
        session_(std::move(start.plan), std::move(start.status)),
        builders_(services_.builders),
        runners_(services_.runners),
        earlier_calls_(session_.status().plugins) {}

  void start() {
    spdlog::info("job {} starts, with {} kernel(s)", id(), task_count());
    spawn_helpers();
    const bool own_device = session_.plan().spec.runner.empty() && !session_.plan().spec.estimated;
    for (int task = 0; task < task_count(); ++task) {
      preload(task);
      // A model has one baseline for all its tasks, from its check.
      if (own_device && !session_.plan().spec.model && session_.status().tasks[task].baseline_seconds == 0)
        measure_baseline(task);
    }
    if (own_device && !session_.plan().tasks[0].target.is_gpu()) measure_roofline();
    on_tick();
  }

  void on_tick() {
    if (journal_.is_due(clock())) save();
    publish_(journal_.shown(clock()));
    if (phase_ == Phase::searching && session_.status().peak_flops > 0 && now() > next_peak_seconds_)
      measure_peak();
    if (plugins_ && plugins_->is_stalling()) self_->send(services_.runners, LendCredits{id()});
    advance();
    self_->delayed_send(self_, tick, caf::tick_atom_v);
  }

  void cancel() {
    if (plugins_) plugins_->abandon();
    *skips_check_ = true;
    if (phase_ > Phase::draining) return;
    stop(StopReason::cancelled);
    advance();
  }

  void suspend() {
    if (phase_ == Phase::leaving) return;
    suspended_ = true;
    *skips_check_ = true;
    if (plugins_) plugins_->abandon();
    stop(reason_);
    advance();
  }

 private:
  enum class Phase : std::uint8_t { starting, searching, draining, finals, leaving };

  i64 id() const { return session_.status().job; }
  int task_count() const { return count_of(session_.plan().tasks); }
  double clock() const { return clock_of(self_->system()); }
  double now() const { return journal_.running_seconds(clock()); }

  void spawn_helpers() {
    const JobPlan& plan = session_.plan();
    caf::actor_system& system = self_->system();
    std::vector<caf::actor> helpers;
    const auto own = [&](auto actor) {
      helpers.push_back(caf::actor_cast<caf::actor>(actor));
      return actor;
    };
    if (!plan.spec.plugins.empty()) {
      plugins_ = std::make_shared<Plugins>(plan, services_.programs);
      if (!plan.spec.builder.empty()) builders_ = own(spawn_plugin_builder(system, plugins_, services_.site));
      if (!plan.spec.runner.empty()) runners_ = own(spawn_plugin_runner(system, plugins_, services_.site));
    }
    search_ = own(spawn_search(system, plan, own(spawn_cost_model(system, plan)), plugins_));
    if (plan.spec.model)
      model_worker_ =
          own(spawn_model_worker(system, services_.programs, [skips = skips_check_] { return skips->load(); }));
    self_->attach_functor(
        [helpers, runners = services_.runners, plugins = plugins_, skips = skips_check_, owner = id()] {
          *skips = true;
          if (plugins) plugins->abandon();
          caf::anon_send(runners, DropWork{owner});
          for (const caf::actor& helper : helpers) caf::anon_send_exit(helper, caf::exit_reason::user_shutdown);
        });
  }

  /// Every request goes through here, so the job knows when nothing is left in flight. `undo` gives back what the
  /// job holds if the other actor fails.
  template <class Answer, class Handle, class Request>
  void call(
      const Handle& actor, Request request, std::function<void(Answer&)> then, std::function<void()> undo = [] {}) {
    ++pending_;
    self_->request(actor, patience, std::move(request))
        .then(
            [this, then = std::move(then)](Answer& answer) {
              then(answer);
              --pending_;
              advance();
            },
            [this, undo = std::move(undo)](const caf::error& error) {
              undo();
              fail(describe(self_->system(), error));
              --pending_;
              advance();
            });
  }

  void fail(const std::string& message) {
    // What was cut short is not at fault.
    if ((plugins_ && plugins_->is_abandoned()) || (is_checking_ && *skips_check_)) return;
    spdlog::error("job {}: {}", id(), message);
    if (session_.status().error.empty()) session_.status().error = message;
    if (plugins_) plugins_->abandon();
    if (phase_ < Phase::draining) stop(StopReason::error);
  }

  void stop(StopReason reason) {
    reason_ = reason;
    phase_ = Phase::draining;
    self_->send(services_.builders, DropWork{id()});
    if (!session_.plan().spec.builder.empty()) self_->send(builders_, DropWork{id()});
    self_->send(runners_, DropWork{id()});
  }

  void advance() {
    if (phase_ == Phase::starting && pending_ == 0) phase_ = Phase::searching;
    if (phase_ == Phase::searching) {
      if (const StopReason reason = session_.stop_reason(now()); reason != StopReason::none) stop(reason);
    }
    if (phase_ == Phase::searching && !proposing_ && journal_.has_room()) {
      const int most = std::min(services_.round_size * session_.devices(), largest_round);
      if (const auto round = session_.next_round(most, now())) propose(*round);
    }
    if (pending_ > 0 || phase_ < Phase::draining || phase_ == Phase::leaving) return;
    phase_ = Phase::finals;
    if (!tell_plugins() && (suspended_ || (!start_finals() && !check_model()))) leave();
  }

  /// Of the last trials, which no round has followed. False if there are none.
  bool tell_plugins() {
    for (int task = 0; plugins_ && session_.status().error.empty() && task < task_count(); ++task) {
      if (session_.has_observations(task))
        call<Proposals>(search_, Propose{task, session_.take_observations(task)}, [](Proposals&) {});
    }
    return pending_ > 0;
  }

  void preload(int task) {
    const RecordKey key = session_.plan().key_of(task);
    const Kernel& kernel = session_.plan().tasks[task].kernel;
    call<RecordPage>(
        services_.store, FindRecords{key, relatives_wanted, kernel.family(), kernel.flop()},
        [=, this](RecordPage& kin) {
          const FindRecords query{.key = key, .least_seconds = session_.plan().least_possible_seconds(task)};
          call<RecordPage>(services_.store, query, [=, this, relatives = kin.records](RecordPage& own) {
            for (bool is_first = true; const Record* record : session_.worth_rebuilding(task, own.records))
              rebuild(task, *record, std::exchange(is_first, false));
            call<i64>(search_,
                      Preload{task, key, std::move(own.records), relatives,
                              std::move(own.programs[session_.plan().codegen()])},
                      [=, this](i64& loaded) { session_.status().tasks[task].preloaded = loaded; });
          });
        });
  }

  void rebuild(int task, const Record& record, bool is_champion) {
    if (phase_ > Phase::searching) return;
    const Trace trace = parse_trace(record.trace);
    const double seconds = record.best_known_seconds();
    call<BuildResult>(
        builders_, session_.build_request(task, Product::candidate, trace), [=, this](BuildResult& built) {
          if (built.outcome == Outcome::ok)
            session_.record_earlier(task, {trace, std::move(built.artifact), seconds}, is_champion, now());
        });
  }

  /// `then` gets none if the job has stopped meanwhile, since that frees them all.
  void with_credits(int most, const std::function<void(int)>& then) {
    call<Grant>(runners_, ReserveCredits{id(), session_.plan().need, most}, [=, this](Grant& grant) {
      if (grant.credits > 0) session_.set_devices(grant.devices);
      then(phase_ == Phase::draining ? 0 : grant.credits);
    });
  }

  void run(int task, const RunRequest& request, const std::function<void(RunResult&)>& then) {
    call<RunResult>(runners_, request, [=, this](RunResult& result) {
      session_.charge(task, Activity::run, result.seconds);
      then(result);
    });
  }

  /// Times a program that is no candidate. The job does without the figure if that fails.
  void measure(int task, const BuildRequest& build, const std::function<void(const Artifact&, double)>& then) {
    call<BuildResult>(services_.builders, build, [=, this](BuildResult& built) {
      if (built.outcome != Outcome::ok || phase_ > Phase::searching) return;
      RunRequest request = session_.run_request(task, Purpose::baseline, {built.artifact});
      request.source = build.source;
      with_credits(1, [=, this](int granted) {
        if (granted == 0) return;
        run(task, request, [=](RunResult& result) {
          if (result.measurements[0].outcome == Outcome::ok) then(built.artifact, result.measurements[0].seconds);
        });
      });
    });
  }

  void measure_baseline(int task) {
    measure(
        task, session_.build_request(task, Product::baseline, {}),
        [=, this](const Artifact& artifact, double seconds) { session_.record_baseline(task, artifact, seconds); });
  }

  void measure_rate(const PeakProbe& probe, const std::function<void(double)>& then) {
    measure(0, {id(), Product::candidate, probe.source, probe.trace, session_.plan().tasks[0].target},
            [=](const Artifact&, double seconds) { then(probe.operations / seconds); });
  }

  /// One measurement may fall in a slow spell, so it is repeated, ever more rarely.
  void measure_peak() {
    next_peak_seconds_ = 2 + 3 * now();
    measure_rate(peak_probe(session_.plan().tasks[0].target), [this](double rate) { session_.record_peak(rate); });
  }

  void measure_roofline() {
    const Target& target = session_.plan().tasks[0].target;
    if (const double known = session_.status().peak_flops; known > 0) return session_.record_peak(known / 2);
    measure_peak();
    // Kernels of about one size share a probe.
    std::map<u64, std::vector<TaskStatus*>> by_size;
    for (TaskStatus& task : session_.status().tasks)
      by_size[std::bit_floor(static_cast<u64>(task.bytes))].push_back(&task);
    for (const auto& group : by_size) {
      measure_rate(bandwidth_probe(target, static_cast<i64>(group.first)), [tasks = group.second](double rate) {
        for (TaskStatus* task : tasks) task->bandwidth = rate;
      });
    }
  }

  void give_back(int task, int count) {
    session_.release(task, count);
    if (count > 0) self_->send(runners_, RefundCredits{id(), count});
  }

  /// Credits come first, so that queues stay bounded and each round is chosen with the freshest model.
  void propose(Session::Round round) {
    proposing_ = true;
    with_credits(round.count, [=, this](int granted) {
      session_.release(round.task, round.count - granted);
      proposing_ = granted > 0;
      if (proposing_)
        call<caf::ok_atom>(services_.site, AcquireCores{},
                           [=, this](caf::ok_atom&) { choose(round.task, granted); });
    });
  }

  void choose(int task, int count) {
    if (plugins_) lease_.emplace(services_.site);
    const auto finish = [=, this](int unused) {
      give_back(task, unused);
      lease_ ? lease_.reset() : self_->send(services_.site, ReleaseCores{});
      proposing_ = false;
    };
    if (phase_ != Phase::searching) return finish(count);
    call<Proposals>(
        search_,
        Propose{task, session_.take_observations(task), count, session_.seconds_to_think(),
                session_.take_seed(task)},
        [=, this](Proposals& proposals) {
          session_.charge(task, Activity::search, proposals.seconds);
          for (const auto& [reason, count] : proposals.rejected)
            session_.status().tasks[task].rejected[reason] = count;
          if (proposals.is_enough) session_.settle(task);
          if (phase_ != Phase::searching || (proposals.is_enough && session_.status().tasks[task].best_seconds > 0))
            return finish(count);
          const std::vector<Proposal> round =
              session_.accept(task, count, std::move(proposals.round), *claims_[task]);
          for (const Proposal& proposal : round) try_candidate(task, proposal);
          finish(count - count_of(round));
        },
        [=] { finish(count); });
  }

  void try_candidate(int task, const Proposal& proposal) {
    call<BuildResult>(
        builders_, session_.build_request(task, Product::candidate, proposal.trace), [=, this](BuildResult& built) {
          session_.charge(task, Activity::build, built.seconds);
          if (built.outcome == Outcome::dropped || phase_ != Phase::searching) return give_back(task, 1);
          if (session_.turn_away(task, proposal, built.artifact)) return give_back(task, 1);
          if (built.outcome != Outcome::ok) {
            self_->send(runners_, RefundCredits{id(), 1});
            Record record = session_.record_trial(task, proposal, {}, {built.outcome, built.message}, now());
            record.build_seconds = built.seconds;
            return note({std::move(record)}, built.node, "");
          }
          const RunRequest request = session_.run_request(task, Purpose::trial, {std::move(built.artifact)});
          run(task, request,
              [=, this, artifacts = request.artifacts, build_seconds = built.seconds](RunResult& result) {
                if (result.measurements[0].outcome == Outcome::dropped) return session_.release(task, 1);
                Record record = session_.record_trial(task, proposal, artifacts, result.measurements[0], now());
                record.build_seconds = build_seconds;
                record.run_seconds = result.seconds;
                note({std::move(record)}, result.node, result.device);
              });
        });
  }

  /// False if no task is left that needs them.
  bool start_finals() {
    // Its plug-ins have only a moment left, which is enough for one attempt.
    if (plugins_ && plugins_->is_abandoned() && !session_.plan().spec.runner.empty() &&
        hurried_finals_++ >= task_count())
      return false;
    for (int task = 0; task < task_count() && session_.status().error.empty(); ++task) {
      // The time decides how many finalists there are, so both steps must see the same.
      const double moment = now();
      for (const auto& [program, build] : session_.builds_for_finals(task, moment))
        call<BuildResult>(builders_, build, [=, this, sliced = program](BuildResult& built) {
          session_.record_whole(task, sliced, built);
        });
      if (pending_ > 0) return true;
      const std::optional<RunRequest> request = session_.finals_request(task, moment);
      if (!request) continue;
      with_credits(1, [=, this](int granted) {
        if (granted == 0) return;
        run(task, *request, [=, this](RunResult& result) {
          if (result.measurements[0].outcome != Outcome::dropped)
            note(session_.record_finals(task, result, now()), result.node, result.device);
        });
      });
      return true;
    }
    return false;
  }

  /// False if there is nothing to check.
  bool check_model() {
    const JobPlan& plan = session_.plan();
    if (!plan.spec.model || *skips_check_ || std::exchange(is_checking_, true)) return false;
    const std::map<std::string, Trace> winners = session_.winners();
    if (winners.empty()) return false;
    const auto device =
        std::ranges::find_if(services_.own_devices, [&](const Offer& own) { return own.meets(plan.need); });
    if (plan.spec.estimated || device == services_.own_devices.end()) {
      if (!plan.spec.model->inputs.empty() || !plan.spec.model->expect.empty())
        session_.status().warn(
            "the whole model cannot run on this machine, so --inputs and --expect were not used");
      // Reading it again still shows whether it has changed.
      call<ModelReply>(model_worker_, ModelRequest{.model = *plan.spec.model, .target = plan.tasks[0].target},
                       [](ModelReply&) {});
      return true;
    }
    const ModelRequest request{
        ModelRequest::Purpose::check,        *plan.spec.model, plan.tasks[0].target, winners, "", device->gpu,
        session_.model_timing_seconds(now())};
    call<caf::ok_atom>(services_.site, AcquireCores{.for_timing = true}, [=, this](caf::ok_atom&) {
      const auto release = [this] { self_->send(services_.site, ReleaseCores{}); };
      call<ModelReply>(
          model_worker_, request,
          [=, this](ModelReply& reply) {
            release();
            session_.record_check(reply);
          },
          release);
    });
    return true;
  }

  void leave() {
    JobStatus& status = session_.status();
    status.seconds = now();
    phase_ = Phase::leaving;
    if (suspended_ && reason_ != StopReason::cancelled && reason_ != StopReason::error) {
      status.state = JobState::queued;
    } else {
      session_.end(reason_, now());
    }
    spdlog::info("job {} is {} after {} trials in {:.1f} s", id(), name_of(status.state), status.trials(), now());
    save();
  }

  void note(std::vector<Record> records, const std::string& node, const std::string& device) {
    for (Record& record : records) {
      record.node = node;
      record.device = device;
      record.unix_time = std::time(nullptr);
      const bool failed = record.outcome != Outcome::ok && record.outcome != Outcome::cut;
      spdlog::log(failed ? spdlog::level::warn : spdlog::level::debug, "job {}: {} {} on {}: {} {:.3g} s {}", id(),
                  record.kernel, record.program, node, name_of(record.outcome), record.seconds, record.message);
    }
    journal_.add(std::move(records));
  }

  void count_calls() {
    std::vector<PluginStatus> calls = plugins_ ? plugins_->calls() : std::vector<PluginStatus>();
    for (PluginStatus& plugin : calls) {
      for (const PluginStatus& earlier : earlier_calls_)
        plugin.calls += earlier.name == plugin.name ? earlier.calls : 0;
    }
    if (!calls.empty()) session_.status().plugins = std::move(calls);
  }

  /// Each save waits for the disk, so it takes all the trials of a tick together.
  void save() {
    if (journal_.is_saving()) return;
    const bool is_last = phase_ == Phase::leaving;
    if (!is_last) session_.status().seconds = now();
    count_calls();
    self_
        ->request(services_.store, patience,
                  SaveProgress{session_.status(), journal_.begin_save(session_.status(), clock())})
        .then(
            [=, this](caf::ok_atom) {
              journal_.saved(clock());
              publish_(journal_.shown(clock()));
              if (is_last) return self_->quit();
              if (phase_ == Phase::leaving) save();
            },
            [this](const caf::error& error) {
              if (journal_.failed(describe(self_->system(), error), clock()))
                spdlog::error("job {} is paused: {}", id(), journal_.shown(clock()).waiting);
            });
  }

  JobActor::pointer self_;
  Services services_;
  std::vector<std::shared_ptr<Claims>> claims_;
  std::function<void(JobStatus)> publish_;
  Journal journal_;
  Session session_;
  SearchActor search_;
  BuildService builders_;
  RunService runners_;
  std::shared_ptr<Plugins> plugins_;
  std::vector<PluginStatus> earlier_calls_;
  std::optional<Lease> lease_;
  ModelActor model_worker_;
  std::shared_ptr<std::atomic<bool>> skips_check_ = std::make_shared<std::atomic<bool>>(false);
  bool is_checking_ = false;
  int hurried_finals_ = 0;
  double next_peak_seconds_ = 0;
  Phase phase_ = Phase::starting;
  StopReason reason_ = StopReason::none;
  int pending_ = 0;
  bool proposing_ = false;
  bool suspended_ = false;
};

}  // namespace

JobActor spawn_job(caf::actor_system& system, Services services, JobStart start) {
  return system.spawn([services = std::move(services),
                       start = std::move(start)](JobActor::pointer self) -> JobActor::behavior_type {
    auto job = std::make_shared<Job>(self, services, start);
    job->start();
    return {[job](Cancel) { job->cancel(); }, [job](Suspend) { job->suspend(); },
            [job](caf::tick_atom) { job->on_tick(); }};
  });
}

}  // namespace hone::actors
