#include "service/tuning/finals.h"

#include <fmt/format.h>

#include "service/tuning/anchor_tasks.h"
#include "support/wait_meter.h"

namespace hone {

namespace {

constexpr size_t most_finalists = 6;
/// On a quiet machine, a program's median is seldom further than this above its least time.
constexpr double most_median_over_least = 1.1;

}  // namespace

// Estimates have no noise, so the best one needs no second look.
Finals::Finals(Session& session, std::vector<Offer> own_devices)
    : session_(session),
      own_devices_(std::move(own_devices)),
      tasks_(session.plan().tasks.size(), {session.plan().spec.estimated ? 1 : most_finalists}) {
  for (std::vector<int>& tasks : tasks_by_range(session.plan())) ranges_.emplace_back(session, std::move(tasks));
}

RangeFinals* Finals::range_of(int task) {
  const auto found = std::ranges::find(ranges_, task, &RangeFinals::first_task);
  return found == ranges_.end() ? nullptr : &*found;
}

/// Runs come first, so that the builds of all ranges gather, and keep every builder busy.
std::variant<std::monostate, Finals::Builds, Finals::Run> Finals::next_for_ranges(double now) {
  Builds builds;
  for (RangeFinals& range : ranges_) {
    range.start(session_.ranges_seconds(now) / count_of(ranges_));
    if (std::optional<RunRequest> request = range.run()) return Run{range.first_task(), std::move(*request)};
    for (auto& [number, request] : range.builds())
      builds.push_back({range.first_task(), number, std::move(request), true});
  }
  if (builds.empty()) return {};
  return builds;
}

double Finals::budget_seconds(int task, double now) const {
  const double usual = session_.finals_seconds(task, now);
  const double all = session_.plan().spec.seconds;
  if (all == 0) return usual;
  return std::clamp((all - session_.model_check_seconds(now) - now) / (count_of(tasks_) - task), 0.0, 1.5 * usual);
}

std::vector<TimedCandidate> Finals::choose_finalists(int task, double now) const {
  const Ranking& ranking = session_.ranking(task);
  if (tasks_[task].winner || !ranking.best_so_far() || session_.plan().tasks[task].kernel.ranged) return {};
  // A finalist needs a checked call and a few timed ones. Calls that had to be sliced are long, so one has to do.
  const double calls = ranking.best_so_far()->artifact.is_slice() ? 1.5 : 4;
  const auto affordable = static_cast<size_t>(
      std::clamp(budget_seconds(task, now) / (calls * ranking.best_so_far()->seconds), 2.0, 100.0));
  return ranking.finalists(std::min(tasks_[task].width, affordable));
}

std::variant<std::monostate, Finals::Builds, Finals::Run> Finals::next(double now) {
  for (int task = 0; task < count_of(tasks_) && session_.status().error.empty(); ++task) {
    const std::vector<TimedCandidate>& finalists = tasks_[task].finalists = choose_finalists(task, now);
    if (finalists.empty()) continue;
    Builds builds;
    std::vector<Artifact> artifacts;
    for (const TimedCandidate& finalist : finalists) {
      if (!artifacts.emplace_back(finalist.whole.value_or(finalist.artifact)).is_slice()) continue;
      builds.push_back({task, finalist.artifact.program,
                        session_.build_request(task, BuildRequest::Output::candidate, finalist.trace)});
      builds.back().request.longest_whole_seconds = 0;
    }
    if (!builds.empty()) return builds;
    RunRequest request = session_.run_request(task, RunRequest::Purpose::finals, std::move(artifacts));
    request.budget_seconds = budget_seconds(task, now);
    request.first_check = std::ranges::any_of(finalists, &Artifact::is_slice, &TimedCandidate::artifact);
    request.extremes = session_.plan().spec.builder.empty();
    return Run{task, std::move(request)};
  }
  if (!session_.status().error.empty()) return {};
  return next_for_ranges(now);
}

std::vector<Record> Finals::record_whole(int task, u64 number, const BuildResult& built) {
  if (RangeFinals* range = range_of(task)) {
    range->record_build(number, built);
    if (std::optional<Record> winner = range->take_unchecked_winner()) return {std::move(*winner)};
  } else if (built.outcome == Outcome::ok) {
    session_.ranking(task).make_whole(built.artifact);
  } else if (built.outcome != Outcome::dropped) {
    session_.disqualify(task, number, built.outcome, built.message);
  }
  return {};
}

/// Other load may have slowed the whole finals. The winner is no slower than the search's best candidate, so that
/// candidate's time in a quiet period of the search is an upper bound on the time to report.
double Finals::confirmed_seconds(int task, const Record& winner) const {
  const Ranking& ranking = session_.ranking(task);
  double seconds = std::min(winner.seconds, ranking.quiet_median());
  // A model's task may have had too few trials for a quiet moment to be known.
  if (session_.plan().spec.model) seconds = std::min(seconds, most_median_over_least * ranking.least_measured());
  return std::max(seconds,
                  least_corrected_share * (winner.times.empty() ? winner.seconds : std::ranges::min(winner.times)));
}

std::vector<Record> Finals::record_run(int task, const RunResult& result, double now) {
  if (RangeFinals* range = range_of(task)) {
    std::optional<Record> winner = range->record_run(result);
    return winner ? std::vector{std::move(*winner)} : std::vector<Record>();
  }
  const std::vector<TimedCandidate>& finalists = tasks_[task].finalists;
  // One of the finalists has crashed the runner. Running them one at a time shows which.
  if (result.measurements.size() != finalists.size()) {
    tasks_[task].width = 1;
    return {};
  }
  TaskStatus& shown = session_.status().tasks[task];
  std::vector<Record> changed;
  std::optional<Record> winner;
  bool is_winner_disturbed = false;
  for (size_t at = 0; at < finalists.size(); ++at) {
    const Measurement& measurement = result.measurements[at];
    const TimedCandidate& finalist = finalists[at];
    // There was no time left for it.
    if (measurement.outcome == Outcome::dropped) continue;
    Record record = session_.record_measurement(task, finalist.trace, finalist.artifact.program, measurement);
    if (measurement.outcome != Outcome::ok) {
      ++shown.failed[std::string(name_of(measurement.outcome))];
      session_.disqualify(task, finalist.artifact.program, measurement.outcome, measurement.message);
      changed.push_back(std::move(record));
    } else if (!winner || record.seconds < winner->seconds) {
      winner = std::move(record);
      // Its best time in the search is stored too, since a stored time must be backed by a sample.
      if (const auto fastest = session_.ranking(task).fastest_of(finalist);
          fastest && !finalist.artifact.is_slice() && !winner->times.empty())
        winner->times.push_back(*fastest);
      is_winner_disturbed = measurement.is_disturbed();
    }
  }
  // The first finalist is the best so far.
  if (winner && result.measurements[0].outcome == Outcome::ok && !finalists[0].artifact.is_slice())
    winner->seconds = confirmed_seconds(task, *winner);
  shown.set_best(now, winner ? winner->seconds : 0);
  if (!winner) return changed;
  if (is_winner_disturbed && !session_.plan().spec.model) session_.status().warn(busy_machine_warning);
  tasks_[task].winner = parse_trace(winner->trace);
  winner->confirmed_seconds = winner->seconds;
  changed.push_back(std::move(*winner));
  return changed;
}

std::optional<ModelRequest> Finals::model_request(double now) {
  const JobPlan& plan = session_.plan();
  if (!plan.spec.model || !failure().empty()) return std::nullopt;
  ModelRequest request{.model = *plan.spec.model, .target = plan.tasks[0].target};
  const auto device = std::ranges::find_if(own_devices_, [&](const Offer& own) { return own.meets(plan.need); });
  if (plan.spec.estimated || device == own_devices_.end()) {
    if (!request.model.inputs.empty() || !request.model.expect.empty())
      session_.status().warn("the whole model cannot run on this machine, so --inputs and --expect were not used");
    return request;
  }
  request.purpose = ModelRequest::Purpose::check;
  request.gpu = device->gpu;
  request.timing_seconds = session_.model_timing_seconds(now);
  request.anchors = anchors_to_check(plan);
  for (size_t task = 0; task < tasks_.size(); ++task) {
    if (tasks_[task].winner) request.schedules[plan.tasks[task].kernel.key()] = *tasks_[task].winner;
  }
  for (const RangeFinals& range : ranges_) request.schedules[range.kernel().key()] = *range.winner();
  return request;
}

void Finals::record_check(const ModelReply& reply) {
  JobStatus& status = session_.status();
  ModelStatus& model = *status.model;
  model.seconds = reply.seconds;
  model.untuned_seconds = reply.untuned_seconds;
  model.difference = reply.difference;
  model.timed_sizes = reply.timed_sizes;
  model.check = reply.mismatch.empty() ? ModelCheck::passed : ModelCheck::failed;
  status.error = reply.mismatch;
  if (reply.disturbed) status.warn(busy_machine_warning);
}

std::string Finals::failure() const {
  for (int task = 0; task < count_of(tasks_); ++task) {
    const bool has_leaders = session_.plan().tasks[task].kernel.ranged && session_.ranking(task).best_so_far();
    if (tasks_[task].winner || has_leaders) continue;
    const std::string& name = session_.status().tasks[task].name;
    const std::string& last = session_.last_failure(task);
    return last.empty() ? fmt::format("no candidate for {} was left to try", name)
                        : fmt::format("no candidate for {} worked; the last failure was {}", name, last);
  }
  for (const RangeFinals& range : ranges_) {
    if (!range.winner())
      return fmt::format("no schedule of {} worked over its range; the last failure was {}", range.kernel().name,
                         range.last_failure());
  }
  return "";
}

}  // namespace hone
