#include <spdlog/spdlog.h>

#include "actors/ask.h"
#include "actors/spawn.h"
#include "codegen/version.h"
#include "cost/roofline.h"
#include "support/stopwatch.h"

namespace hone::actors {
namespace {

using Product = BuildRequest::Product;
using Purpose = RunRequest::Purpose;

constexpr std::chrono::milliseconds tick{100};
constexpr i64 relatives_wanted = 4;

/// Carries a session's decisions to the other actors, and their answers back.
class Job {
 public:
  Job(JobActor::pointer self, Services services, JobPlan plan, JobStatus status)
      : self_(self),
        services_(std::move(services)),
        earlier_seconds_(status.seconds),
        session_(std::move(plan), std::move(status)) {}

  void start() {
    spdlog::info("job {} starts, with {} kernel(s)", id(), session_.plan().tasks.size());
    const JobSpec& spec = session_.plan().spec;
    for (const Task& task : session_.plan().tasks) {
      const u64 seed = spec.seed + searches_.size();
      models_.push_back(spawn_cost_model(self_->system(), spec.cost_model, seed));
      searches_.push_back(spawn_search(self_->system(), task, spec.strategy, models_.back(), seed));
    }
    self_->attach_functor([searches = searches_, models = models_] {
      for (const SearchActor& search : searches) caf::anon_send_exit(search, caf::exit_reason::user_shutdown);
      for (const CostModelActor& model : models) caf::anon_send_exit(model, caf::exit_reason::user_shutdown);
    });
    for (int task = 0; task < count_of(searches_); ++task) {
      preload(task);
      if (session_.status().tasks[task].baseline_seconds == 0) measure_baseline(task);
    }
    if (!session_.has_budget()) measure_peak();
    save({});
    on_tick();
  }

  void on_tick() {
    answer_watchers();
    advance();
    self_->delayed_send(self_, tick, caf::tick_atom_v);
  }

  caf::result<JobStatus> await(double seconds) {
    auto promise = self_->make_response_promise<JobStatus>();
    watchers_.emplace_back(now() + seconds, promise);
    answer_watchers();
    return promise;
  }

  void cancel() {
    if (phase_ > Phase::draining) return;
    stop("cancelled");
    advance();
  }

 private:
  enum class Phase : std::uint8_t { starting, searching, draining, finals, saving, ended };

  i64 id() const { return session_.status().job; }
  double now() const { return earlier_seconds_ + running_.seconds(); }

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
    spdlog::error("job {}: {}", id(), message);
    if (session_.status().error.empty()) session_.status().error = message;
    if (phase_ < Phase::draining) stop("error");
  }

  void stop(const std::string& reason) {
    reason_ = reason;
    phase_ = Phase::draining;
    services_.set_abandoned(id(), true);
    self_->send(services_.builders, DropWork{id()});
    self_->send(services_.runners, DropWork{id()});
  }

  void advance() {
    if (phase_ == Phase::starting && pending_ == 0) phase_ = Phase::searching;
    if (phase_ == Phase::searching) {
      if (const std::string reason = session_.stop_reason(now()); !reason.empty()) stop(reason);
    }
    if (phase_ == Phase::searching && !proposing_) {
      if (const auto round = session_.next_round(services_.round_size, now())) propose(*round);
    }
    if (pending_ > 0) return;
    if (phase_ == Phase::draining) {
      services_.set_abandoned(id(), false);
      phase_ = Phase::finals;
    }
    if (phase_ == Phase::finals) return next_finals();
    if (phase_ != Phase::saving) return;
    phase_ = Phase::ended;
    if (!session_.status().error.empty()) session_.end("error", now());
    answer_watchers();
    self_->quit();
  }

  void preload(int task) {
    const RecordKey key = session_.plan().key_of(task);
    const Kernel& kernel = session_.plan().tasks[task].kernel;
    call<RecordPage>(
        services_.store, FindRecords{key, relatives_wanted, kernel.family(), kernel.flop()},
        [=, this](RecordPage& kin) {
          call<RecordPage>(services_.store, FindRecords{key}, [=, this, relatives = kin.records](RecordPage& own) {
            const auto best = std::ranges::find(own.records, codegen_version, &Record::codegen);
            if (best != own.records.end() && best->outcome == Outcome::ok) rebuild_champion(task, *best);
            call<i64>(searches_[task], Preload{key, std::move(own.records), relatives},
                      [=, this](i64& loaded) { session_.status().tasks[task].preloaded = loaded; });
          });
        });
  }

  void rebuild_champion(int task, const Record& record) {
    const Trace trace = parse_trace(record.trace);
    const double seconds = record.confirmed_seconds > 0 ? record.confirmed_seconds : record.seconds;
    call<BuildResult>(services_.builders, session_.build_request(task, Product::candidate, trace),
                      [=, this](BuildResult& built) {
                        if (built.outcome == Outcome::ok)
                          session_.record_champion(task, {trace, std::move(built.artifact), seconds}, now());
                      });
  }

  void with_credits(int count, const std::function<void()>& then) {
    call<caf::ok_atom>(services_.runners, ReserveCredits{count}, [then](caf::ok_atom&) { then(); });
  }

  void run(RunRequest request, const std::function<void(RunResult&)>& then) {
    call<RunResult>(services_.runners, std::move(request), [=, this](RunResult& result) {
      session_.status().spent["run"] += result.seconds;
      then(result);
    });
  }

  /// Times a program that is no candidate. The job does without the figure if that fails.
  void measure(int task, const BuildRequest& build, const std::function<void(const Artifact&, double)>& then) {
    call<BuildResult>(services_.builders, build, [=, this](BuildResult& built) {
      if (built.outcome != Outcome::ok || phase_ > Phase::searching) return;
      RunRequest request = session_.run_request(task, Purpose::baseline, {built.artifact});
      request.source = build.source;
      with_credits(1, [=, this] {
        run(request, [=](RunResult& result) {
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

  void measure_peak() {
    const Target& target = session_.plan().tasks[0].target;
    const PeakProbe probe = peak_probe(target);
    measure(0, {id(), Product::candidate, probe.source, probe.trace, target},
            [=, this](const Artifact&, double seconds) { session_.record_peak(probe.operations / seconds); });
  }

  void give_back(int task, int count) {
    session_.release(task, count);
    self_->send(services_.runners, RefundCredits{count});
  }

  /// Credits come first, so that queues stay bounded and each round is chosen with the freshest model.
  void propose(Session::Round round) {
    proposing_ = true;
    const auto finish = [=, this](int unused) {
      give_back(round.task, unused);
      self_->send(services_.cores, ReleaseCores{});
      proposing_ = false;
    };
    with_credits(round.count, [=, this] {
      call<caf::ok_atom>(services_.cores, AcquireCores{}, [=, this](caf::ok_atom&) {
        if (phase_ != Phase::searching) return finish(round.count);
        call<Proposals>(
            searches_[round.task], Propose{session_.take_observations(round.task), round.count},
            [=, this](Proposals& proposals) {
              session_.status().spent["search"] += proposals.seconds;
              session_.status().tasks[round.task].rejected = proposals.rejected;
              if (count_of(proposals.round) < round.count) session_.mark_exhausted(round.task);
              if (phase_ != Phase::searching) proposals.round.clear();
              for (const Proposal& proposal : proposals.round) try_candidate(round.task, proposal);
              finish(round.count - count_of(proposals.round));
            },
            [=] { finish(round.count); });
      });
    });
  }

  void try_candidate(int task, const Proposal& proposal) {
    call<BuildResult>(
        services_.builders, session_.build_request(task, Product::candidate, proposal.trace),
        [=, this](BuildResult& built) {
          session_.status().spent["build"] += built.seconds;
          if (built.outcome == Outcome::dropped || phase_ != Phase::searching) return give_back(task, 1);
          if (built.outcome != Outcome::ok) {
            self_->send(services_.runners, RefundCredits{1});
            return save({session_.record_trial(task, proposal, {}, {built.outcome, built.message}, now())});
          }
          const RunRequest request = session_.run_request(task, Purpose::trial, {std::move(built.artifact)});
          run(request, [=, this, artifacts = request.artifacts](RunResult& result) {
            if (result.measurements[0].outcome == Outcome::dropped) return session_.release(task, 1);
            save({session_.record_trial(task, proposal, artifacts, result.measurements[0], now())}, result.device);
          });
        });
  }

  void next_finals() {
    for (int task = 0; task < count_of(searches_) && session_.status().error.empty(); ++task) {
      if (std::optional<RunRequest> request = session_.finals_request(task, now())) {
        return with_credits(1, [=, this] {
          run(*request, [=, this](RunResult& result) {
            if (result.measurements[0].outcome != Outcome::dropped)
              save(session_.record_finals(task, result, now()), result.device);
          });
        });
      }
    }
    phase_ = Phase::saving;
    session_.end(reason_, now());
    spdlog::info("job {} {} ({}) after {} trials in {:.1f} s", id(), session_.status().state, reason_,
                 session_.status().trials(), now());
    save({});
  }

  void save(std::vector<Record> records, const std::string& device = "") {
    for (Record& record : records) {
      record.node = services_.node;
      record.device = device;
      record.unix_time = std::time(nullptr);
      const bool failed = record.outcome != Outcome::ok && record.outcome != Outcome::cut;
      spdlog::log(failed ? spdlog::level::warn : spdlog::level::debug, "job {}: {} {}: {} {:.3g} s {}", id(),
                  record.kernel, record.program, name_of(record.outcome), record.seconds, record.message);
    }
    if (phase_ < Phase::saving) session_.status().seconds = now();
    call<caf::ok_atom>(services_.store, SaveProgress{session_.status(), std::move(records)}, [](caf::ok_atom&) {});
  }

  void answer_watchers() {
    // An ended job is shown only once it is stored, since a client goes on to export it.
    if (phase_ == Phase::saving) return;
    if (phase_ < Phase::saving) session_.status().seconds = now();
    std::erase_if(watchers_, [&](auto& watcher) {
      if (phase_ != Phase::ended && watcher.first > now()) return false;
      watcher.second.deliver(session_.status());
      return true;
    });
  }

  JobActor::pointer self_;
  Services services_;
  double earlier_seconds_;
  Stopwatch running_;
  Session session_;
  std::vector<SearchActor> searches_;
  std::vector<CostModelActor> models_;
  Phase phase_ = Phase::starting;
  std::string reason_;
  int pending_ = 0;
  bool proposing_ = false;
  std::vector<std::pair<double, caf::typed_response_promise<JobStatus>>> watchers_;
};

}  // namespace

JobActor spawn_job(caf::actor_system& system, Services services, JobPlan plan, JobStatus status) {
  return system.spawn([services = std::move(services), plan = std::move(plan),
                       status = std::move(status)](JobActor::pointer self) -> JobActor::behavior_type {
    auto job = std::make_shared<Job>(self, services, plan, status);
    job->start();
    return {[job](AwaitJob request) { return job->await(request.seconds); }, [job](Cancel) { job->cancel(); },
            [job](caf::tick_atom) { job->on_tick(); }};
  });
}

}  // namespace hone::actors
