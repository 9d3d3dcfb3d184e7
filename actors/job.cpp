#include <spdlog/spdlog.h>

#include "actors/ask.h"
#include "actors/core_lease.h"
#include "actors/spawn.h"
#include "service/tuning/finals.h"
#include "service/tuning/journal.h"
#include "service/tuning/phases.h"
#include "service/tuning/probes.h"
#include "service/tuning/recall.h"
#include "support/load_meter.h"

namespace hone::actors {
namespace {

using Output = BuildRequest::Output;
using Purpose = RunRequest::Purpose;
using Phase = Phases::Phase;

constexpr std::chrono::milliseconds tick{100};
constexpr i64 relatives_wanted = 4;
constexpr int largest_round = 64;

/// The actor that drives one tuning job. Each round reserves credits on the devices and asks the search for that
/// many candidates; each is then built, run and recorded, with many in flight at once. The decisions are made by
/// plain classes: `Session` for trials, `Probes` for other timings, `Finals` for winners and `Phases` for the
/// order.
class Job {
 public:
  Job(JobActor::pointer self, Services services, JobStart start)
      : self_(self),
        services_(std::move(services)),
        claims_(std::move(start.claims)),
        publish_(std::move(start.publish)),
        journal_(start.status, clock()),
        session_(std::move(start.plan), std::move(start.status)),
        probes_(session_),
        finals_(session_, services_.own_devices),
        builders_(services_.builders),
        runners_(services_.runners),
        earlier_calls_(session_.status().plugins) {}

  void start() {
    spdlog::info("job {} starts, with {} kernel(s)", id(), task_count());
    spawn_helpers();
    if (trainer_) recall_recent();
    for (int task = 0; task < task_count(); ++task) preload(task);
    for (const Probe& probe : probes_.at_start(now())) measure(probe);
    on_tick();
  }

  void on_tick() {
    if (journal_.is_due(clock())) save();
    if (session_.plan().spec.when_free) watch_load();
    publish_(journal_.shown(clock()));
    if (const auto probe =
            phases_.is(Phase::searching) && !is_giving_way() ? probes_.during_search(now()) : std::nullopt)
      measure(*probe);
    if (plugins_ && plugins_->is_stalling()) self_->send(services_.runners, LendCredits{id()});
    advance();
    self_->delayed_send(self_, tick, caf::tick_atom_v);
  }

  void cancel() {
    if (plugins_) plugins_->abandon();
    *skips_check_ = true;
    if (phases_.is(Phase::finals) || phases_.is(Phase::leaving)) return;
    stop(StopReason::cancelled);
    advance();
  }

  void suspend() {
    if (phases_.is(Phase::leaving)) return;
    phases_.suspend();
    *skips_check_ = true;
    if (plugins_) plugins_->abandon();
    stop(phases_.reason());
    advance();
  }

 private:
  i64 id() const { return session_.status().job; }
  int task_count() const { return count_of(session_.plan().tasks); }
  double clock() const { return clock_of(self_->system()); }
  double now() const { return journal_.running_seconds(clock()); }

  void watch_load() {
    // Where a core has two hardware threads, a program on either one slows it.
    const Hardware& hardware = session_.plan().tasks[0].target.hardware;
    is_machine_busy_ = !load_.is_free(session_.plan().need.cores * hardware.threads / hardware.cores, clock());
    session_.status().waiting = is_giving_way() ? "other programs are using the machine" : "";
  }

  bool is_giving_way() const { return is_machine_busy_ && !*skips_check_ && session_.status().error.empty(); }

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
      if (!plan.spec.builder.empty()) builders_ = own(spawn_plugin_builder(system, plugins_, services_.executor));
      if (!plan.spec.runner.empty()) runners_ = own(spawn_plugin_runner(system, plugins_, services_.executor));
    }
    std::vector<std::shared_ptr<CostModel>> models(plan.tasks.size());
    for (size_t task = 0; task < models.size(); ++task)
      models[task] = make_cost_model(plan.spec.cost_model, plan.spec.seed + task, experience_);
    // A job's plug-ins share one process, which answers one call at a time.
    const int search_count = plugins_ ? 1 : std::min(task_count(), services_.most_searches);
    const CostModelActor model = own(spawn_cost_model(system, models, services_.executor));
    if (learns_from_other_kernels(plan)) trainer_ = own(spawn_trainer(system));
    idle_searches_ = searches_ = mapped(spawn_searches(system, plan, model, plugins_, search_count), own);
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
    phases_.request_sent();
    self_->request(actor, no_timeout, std::move(request))
        .then(
            [this, then = std::move(then)](Answer& answer) {
              then(answer);
              phases_.request_answered();
              advance();
            },
            [this, undo = std::move(undo)](const caf::error& error) {
              undo();
              fail(describe(self_->system(), error));
              phases_.request_answered();
              advance();
            });
  }

  void fail(const std::string& message) {
    // Errors from work that the job has cancelled itself do not fail it.
    if ((plugins_ && plugins_->is_abandoned()) || (is_checking_ && *skips_check_)) return;
    spdlog::error("job {}: {}", id(), message);
    if (session_.status().error.empty()) session_.status().error = message;
    if (plugins_) plugins_->abandon();
    if (!phases_.has_stopped()) stop(StopReason::error);
  }

  void stop(StopReason reason) {
    phases_.stop(reason);
    self_->send(services_.builders, DropWork{id()});
    if (!session_.plan().spec.builder.empty()) self_->send(builders_, DropWork{id()});
    self_->send(runners_, DropWork{id()});
  }

  void advance() {
    phases_.settle();
    if (phases_.is(Phase::searching)) {
      if (const StopReason reason = session_.stop_reason(now()); reason != StopReason::none) stop(reason);
    }
    while (phases_.is(Phase::searching) && choosing_.size() < searches_.size() && journal_.has_room() &&
           !is_giving_way()) {
      const int most = std::min(services_.round_size * session_.devices(), largest_round);
      const std::optional<Session::Round> round = session_.next_round(most, now(), choosing_);
      if (!round) break;
      propose(*round);
    }
    phases_.settle();
    if (phases_.is_waiting() || !phases_.is(Phase::finals) || is_giving_way()) return;
    // Each of these may send requests, and this is called again once they have been answered.
    tell_plugins_of_last_trials();
    if (!phases_.is_waiting() && !phases_.is_suspended()) hold_finals();
    if (!phases_.is_waiting() && !phases_.is_suspended()) check_model();
    if (!phases_.is_waiting()) leave();
  }

  /// Plug-ins hear of results with the next round of proposals, and after the last trials there is none.
  void tell_plugins_of_last_trials() {
    for (int task = 0; plugins_ && session_.status().error.empty() && task < task_count(); ++task) {
      if (session_.has_observations(task))
        call<Proposals>(searches_[0], Propose{task, session_.take_observations(task)}, [](Proposals&) {});
    }
  }

  void recall_recent() {
    const FindRecent query{session_.plan().key_of(0), Experience::timings_per_task};
    call<RecordPage>(services_.store, query, [this](RecordPage& page) {
      const auto training = [recent = std::move(page), target = session_.plan().tasks[0].target,
                             experience = experience_] {
        recall(recent, target, *experience);
        return CostModel::Swap();
      };
      call<Fitted>(trainer_, Fit{training}, [](Fitted&) {});
    });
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
            call<i64>(searches_[task % searches_.size()],
                      Preload{task, key, std::move(own.records), relatives,
                              std::move(own.programs[session_.plan().codegen()])},
                      [=, this](i64& loaded) { session_.status().tasks[task].preloaded = loaded; });
          });
        });
  }

  void rebuild(int task, const Record& record, bool is_stored_best) {
    if (phases_.has_stopped()) return;
    const Trace trace = parse_trace(record.trace);
    const double seconds = record.best_known_seconds();
    call<BuildResult>(
        builders_, session_.build_request(task, Output::candidate, trace), [=, this](BuildResult& built) {
          if (built.outcome == Outcome::ok)
            session_.record_earlier(task, {trace, std::move(built.artifact), seconds}, is_stored_best, now());
        });
  }

  /// `then` gets 0 if the job has stopped meanwhile, since stopping frees all of its credits.
  void with_credits(int most, const std::function<void(int)>& then) {
    call<Grant>(runners_, ReserveCredits{id(), session_.plan().need, most}, [=, this](Grant& grant) {
      if (grant.credits > 0) session_.set_devices(grant.devices);
      then(phases_.is(Phase::draining) ? 0 : grant.credits);
    });
  }

  void run(int task, const RunRequest& request, const std::function<void(RunResult&)>& then) {
    call<RunResult>(runners_, request, [=, this](RunResult& result) {
      session_.charge(task, Activity::run, result.seconds);
      then(result);
    });
  }

  void measure(const Probe& probe) {
    call<BuildResult>(services_.builders, probe.build, [=, this](BuildResult& built) {
      if (built.outcome != Outcome::ok || phases_.has_stopped()) return;
      RunRequest request = session_.run_request(probe.task, Purpose::baseline, {built.artifact});
      request.source = probe.build.source;
      run_alone(probe.task, request, [=](RunResult& result) {
        if (result.measurements[0].outcome == Outcome::ok)
          probe.record(built.artifact, result.measurements[0].seconds);
      });
    });
  }

  /// For a run that no round of proposals has reserved a credit for.
  void run_alone(int task, const RunRequest& request, const std::function<void(RunResult&)>& then) {
    with_credits(1, [=, this](int granted) {
      if (granted > 0) run(task, request, then);
    });
  }

  void give_back(int task, int count) {
    session_.release(task, count);
    if (count > 0) self_->send(runners_, RefundCredits{id(), count});
  }

  /// Credits come first, so that queues stay bounded and each round is chosen with the freshest model.
  void propose(Session::Round round) {
    choosing_.insert(round.task);
    with_credits(round.count, [=, this](int granted) {
      session_.release(round.task, round.count - granted);
      if (granted == 0) choosing_.erase(round.task);
      if (granted > 0)
        call<caf::ok_atom>(services_.executor, AcquireCores{},
                           [=, this](caf::ok_atom&) { choose(round.task, granted); });
    });
  }

  void choose(int task, int count) {
    if (plugins_) lease_.emplace(services_.executor);
    const SearchActor search = idle_searches_.back();
    idle_searches_.pop_back();
    const auto finish = [=, this](int unused) {
      give_back(task, unused);
      lease_ ? lease_.reset() : self_->send(services_.executor, ReleaseCores{});
      choosing_.erase(task);
      idle_searches_.push_back(search);
    };
    if (!phases_.is(Phase::searching)) return finish(count);
    call<Proposals>(
        search,
        Propose{task, session_.take_observations(task), count, session_.seconds_to_think(count_of(searches_)),
                session_.take_seed(task)},
        [=, this](Proposals& proposals) {
          session_.charge(task, Activity::search, proposals.seconds);
          for (const auto& [reason, count] : proposals.rejected)
            session_.status().tasks[task].rejected[reason] = count;
          if (proposals.is_enough) session_.settle(task);
          if (!phases_.is(Phase::searching) ||
              (proposals.is_enough && session_.status().tasks[task].best_seconds > 0))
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
        builders_, session_.build_request(task, Output::candidate, proposal.trace), [=, this](BuildResult& built) {
          session_.charge(task, Activity::build, built.seconds);
          if (built.outcome == Outcome::dropped || !phases_.is(Phase::searching)) return give_back(task, 1);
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

  void hold_finals() {
    // Cancelled plug-ins have only a short grace period, so each task gets one attempt at its finals.
    if (plugins_ && plugins_->is_abandoned() && !session_.plan().spec.runner.empty() &&
        hurried_finals_++ >= task_count())
      return;
    const auto step = finals_.next(now());
    if (const auto* builds = std::get_if<Finals::Builds>(&step)) {
      for (const Finals::Build& build : *builds)
        call<BuildResult>(build.is_for_a_range ? BuildService(services_.builders) : builders_, build.request,
                          [this, task = build.task, number = build.number](BuildResult& built) {
                            note(finals_.record_whole(task, number, built), built.node, "");
                          });
    } else if (const auto* run = std::get_if<Finals::Run>(&step)) {
      run_alone(run->task, run->request, [this, task = run->task](RunResult& result) {
        if (result.measurements[0].outcome != Outcome::dropped)
          note(finals_.record_run(task, result, now()), result.node, result.device);
      });
    }
  }

  void check_model() {
    if (*skips_check_ || is_checking_) return;
    const std::optional<ModelRequest> request = finals_.model_request(now());
    if (!request) return;
    is_checking_ = true;
    if (request->purpose != ModelRequest::Purpose::check)
      return call<ModelReply>(model_worker_, *request, [](ModelReply&) {});
    call<caf::ok_atom>(services_.executor, AcquireCores{.for_timing = true}, [=, this](caf::ok_atom&) {
      const auto release = [this] { self_->send(services_.executor, ReleaseCores{}); };
      call<ModelReply>(
          model_worker_, *request,
          [=, this](ModelReply& reply) {
            release();
            finals_.record_check(reply);
          },
          release);
    });
  }

  void leave() {
    JobStatus& status = session_.status();
    status.seconds = now();
    status.waiting.clear();
    phases_.leave();
    if (phases_.will_resume()) {
      status.state = JobState::queued;
    } else {
      session_.end(phases_.reason(), finals_.failure(), now());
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
    const bool is_last = phases_.is(Phase::leaving);
    if (!is_last) session_.status().seconds = now();
    count_calls();
    self_
        ->request(services_.store, no_timeout,
                  SaveProgress{session_.status(), journal_.begin_save(session_.status(), clock())})
        .then(
            [=, this](caf::ok_atom) {
              journal_.saved(clock());
              publish_(journal_.shown(clock()));
              if (is_last) return self_->quit();
              if (phases_.is(Phase::leaving)) save();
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
  Probes probes_;
  Finals finals_;
  Phases phases_;
  std::shared_ptr<Experience> experience_ = std::make_shared<Experience>();
  TrainerActor trainer_;
  std::vector<SearchActor> searches_;
  std::vector<SearchActor> idle_searches_;
  std::set<int> choosing_;  ///< The tasks whose next round is being chosen.
  BuildService builders_;
  RunService runners_;
  std::shared_ptr<Plugins> plugins_;
  std::vector<PluginStatus> earlier_calls_;
  std::optional<CoreLease> lease_;
  ModelActor model_worker_;
  std::shared_ptr<std::atomic<bool>> skips_check_ = std::make_shared<std::atomic<bool>>(false);
  LoadMeter load_;
  bool is_machine_busy_ = false;
  bool is_checking_ = false;
  int hurried_finals_ = 0;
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
