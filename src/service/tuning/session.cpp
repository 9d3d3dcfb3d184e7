#include "service/tuning/session.h"

#include <fmt/format.h>

#include <cmath>

#include "search/cost/roofline.h"
#include "search/cost/trained_model.h"
#include "support/wait_meter.h"

namespace hone {
namespace {

constexpr double gain_that_matters = 0.99;
constexpr i64 trials_without_gain = 160;
constexpr double roofline_share = 0.97;

constexpr double slowest_emulation_flops = 1e6;
constexpr double slowest_plain_flops = 1e9;
/// If none of so many candidates works, the kernel is at fault and more trials will not help.
constexpr i64 trials_without_result = 24;
/// In the `busy` study of benchmarks/trust.py, every job that shared its cores warned, and no quiet one did.
constexpr double most_disturbed_share = 0.15;
constexpr i64 fewest_disturbed_turns = 5;
constexpr size_t resumed_candidates = 4;
constexpr double offset_smoothing = 0.1;
/// The trained model's time for a first choice is off by about a fifth, so a search may well get so far below it.
constexpr double predicted_share_to_reach = 0.75;
/// A winner's median is seldom further than this from the least time of any trial.
constexpr double doubtful_win_share = 0.75;

}  // namespace

Session::Session(JobPlan plan, JobStatus earlier)
    : plan_(std::move(plan)),
      status_(std::move(earlier)),
      scheduler_(plan_.spec.task_scheduler, plan_.spec.model.has_value()),
      seeding_(plan_.tasks) {
  status_.state = JobState::running;
  status_.waiting.clear();
  const TrainedModel& trained = trained_model_for(plan_.tasks[0].target.processor);
  if (trained.has_trees() && plan_.spec.plugins.empty() &&
      (plan_.spec.cost_model == "xgboost" || plan_.spec.cost_model == "trained"))
    score_offset_ = -std::log(trained.cycles_per_second);
  status_.processor = plan_.need.kind;
  status_.cores = plan_.need.cores;
  status_.threads = plan_.tasks[0].target.threads;
  if (status_.model)
    status_.model->cold_weights =
        std::ranges::any_of(plan_.tasks, [](const Task& task) { return task.target.cold_weights; });
  for (int task = 0; task < count_of(plan_.tasks); ++task) {
    const Kernel& kernel = plan_.tasks[task].kernel;
    tasks_.push_back({.blank = {.key = plan_.key_of(task),
                                .codegen = plan_.codegen(),
                                .kernel = kernel.name,
                                .family = kernel.family(),
                                .flop = kernel.flop()}});
  }
}

/// It grows with the search, whose best candidates lie ever closer, but is capped so that cancelling is quick.
double Session::finals_seconds(int task, double searched_seconds) const {
  const double best = status_.tasks[task].best_seconds;
  return std::min(0.1 + 0.05 * searched_seconds, 2.0) / count_of(tasks_) + 0.1 * plan_.thoroughness() + 10 * best;
}

double Session::ranges_seconds(double now) const {
  constexpr double share_of_budget = 0.2;
  constexpr double most_for_each_anchor = 2;
  const auto anchors =
      std::ranges::count_if(plan_.tasks, [](const Task& task) { return task.kernel.ranged != nullptr; });
  const double budget =
      plan_.spec.seconds > 0 ? std::min(plan_.spec.seconds, now / (1 - 2 * share_of_budget)) : now;
  return std::min(share_of_budget * budget, most_for_each_anchor * static_cast<double>(anchors));
}

/// A longer timing is likelier to include a period with no other load.
double Session::model_timing_seconds(double now) const {
  return std::clamp(0.025 * std::max(now, plan_.spec.seconds), 0.1, 5.0);
}

/// It builds the model twice, with its weights, and runs the untuned one once and the tuned one many times.
double Session::model_check_seconds(double now) const {
  if (!plan_.spec.model) return 0;
  // As measured on two cores, with ResNet-50, MobileNetV3 and MiniLM.
  constexpr double least_seconds = 0.2;
  constexpr double seconds_per_task = 0.03;
  constexpr double weight_bytes_per_second = 1e8;
  constexpr double calls = 15;
  return least_seconds + model_timing_seconds(now) + seconds_per_task * count_of(tasks_) +
         static_cast<double>(plan_.spec.model->weight_bytes) / weight_bytes_per_second +
         calls * status_.tasks_seconds();
}

double Session::search_deadline(double now) const {
  double reserved = model_check_seconds(now) + ranges_seconds(now);
  for (int task = 0; task < count_of(tasks_); ++task) {
    if (plan_.tasks[task].kernel.ranged) continue;
    // The finals compute reference outputs again, as a first trial does. With many tasks, that dominates.
    reserved += std::max(finals_seconds(task, now), plan_.spec.model ? 1.5 * tasks_[task].first_run_seconds : 0);
  }
  return plan_.spec.seconds - std::min(reserved, (plan_.spec.model ? 0.5 : 0.3) * plan_.spec.seconds);
}

bool Session::needs_first_result(int task) const {
  return !tasks_[task].ranking.best_so_far() && !tasks_[task].exhausted &&
         status_.tasks[task].trials < trials_without_result;
}

bool Session::converged(int task) const {
  const i64 settled = tasks_[task].settled_trials;
  const TaskStatus& shown = status_.tasks[task];
  const bool at_roofline =
      shown.best_seconds > 0 && roofline_share * shown.best_seconds <= tasks_[task].roofline_seconds;
  if (tasks_[task].settled) return true;
  return !has_budget() && (at_roofline || shown.trials - settled >= std::max(trials_without_gain, settled / 2));
}

/// Long batches keep all cores busy. Short ones are better while each result teaches the model much, and near the
/// end, when the rest of a batch would be built for nothing.
i64 Session::batch_limit(double now) const {
  // A GPU's builds and runs overlap, so there are no batches.
  if (plan_.tasks[0].target.is_gpu()) return INT32_MAX;
  const double rate = static_cast<double>(status_.trials()) / std::max(now, 1e-3);
  double limit = 4 * devices_ + static_cast<double>(status_.trials()) / 4;
  if (plan_.spec.seconds > 0)
    limit = std::min(limit, 2 * devices_ + rate * std::max(0.0, search_deadline(now) - now) / 2);
  return static_cast<i64>(limit);
}

std::optional<Session::Round> Session::next_round(int most, double now, const std::set<int>& choosing) {
  most = static_cast<int>(std::min<i64>(most, batch_limit(now) - in_flight()));
  const i64 trials_left = plan_.spec.trials < 0 ? INT32_MAX : plan_.spec.trials - status_.trials() - in_flight();
  if (most <= 0 || (trials_left <= 0 && !plan_.spec.model)) return std::nullopt;
  std::vector<TaskScheduler::Outlook> open;
  bool others_wait = false;
  for (int task = 0; task < count_of(tasks_); ++task) {
    TaskState& state = tasks_[task];
    if (needs_first_result(task) && state.in_flight == 0) return Round{task, ++state.in_flight};
    // A task's first result sets the timeout of its later trials, so no more start until it has come.
    others_wait = others_wait || (!state.ranking.best_so_far() && state.in_flight > 0);
    if (state.ranking.best_so_far() && !state.exhausted && !choosing.contains(task) && !converged(task))
      open.push_back(outlook_of(task));
  }
  // One device is kept busy by one search, and a second would take trials from the task that has most to gain.
  if (count_of(choosing) >= devices_) return std::nullopt;
  if (others_wait || open.empty() || trials_left <= 0 || out_of_time(now)) return std::nullopt;
  const auto count = static_cast<int>(std::min<i64>(most, trials_left));
  const int task = scheduler_.next(open, count);
  tasks_[task].in_flight += count;
  return Round{task, count};
}

TaskScheduler::Outlook Session::outlook_of(int task) const {
  const TaskState& state = tasks_[task];
  const TaskStatus& shown = status_.tasks[task];
  const double reading = shown.bandwidth > 0 ? static_cast<double>(shown.bytes) / shown.bandwidth : 0;
  // A task that is as fast as the model expects of its favourites has less to gain than its roofline suggests.
  const double likely_least =
      std::min(state.least_predicted_seconds, shown.best_seconds) * predicted_share_to_reach;
  return {task, &shown, std::max({state.roofline_seconds, state.cold_read_seconds, reading, likely_least}),
          shown.trials - state.settled_trials, state.in_flight};
}

std::optional<Trace> Session::take_seed(int task) {
  return seeding_.next(task, status_.tasks[task].trials,
                       [this](int other) { return tasks_[other].ranking.best_so_far(); });
}

void Session::charge(int task, Activity activity, double seconds) {
  status_.spent[activity] += seconds;
  status_.tasks[task].tuning_seconds += seconds;
  if (activity == Activity::run && status_.tasks[task].trials == 0) tasks_[task].first_run_seconds = seconds;
}

std::vector<Proposal> Session::accept(int task, int asked, std::vector<Proposal> round, Claims& claims) {
  TaskState& state = tasks_[task];
  const bool ran_out = count_of(round) < asked;
  std::erase_if(round, [&](const Proposal& proposal) {
    if (claims.take(proposal.program)) return false;
    if (!state.left_to_others) state.left_to_others = proposal;
    return true;
  });
  // Other jobs have claimed every candidate, but this one still needs a result, so it repeats one.
  if (ran_out && round.empty() && needs_first_result(task) && state.left_to_others)
    return {*std::exchange(state.left_to_others, std::nullopt)};
  state.exhausted = state.exhausted || ran_out;
  return round;
}

double Session::seconds_to_think(int searches) const {
  if ((devices_ == 1 && plan_.spec.plugins.empty()) || status_.trials() == 0) return 0;
  // A node has a few builders for its one device. The search needs the rest of its time for training.
  const double trial = (status_.spent.at(Activity::run) + status_.spent.at(Activity::build) / 4) /
                       static_cast<double>(status_.trials());
  return (devices_ == 1 ? 0.25 : 0.5) * trial * std::min(searches, devices_) / devices_;
}

StopReason Session::stop_reason(double now) const {
  const bool out_of_trials = plan_.spec.trials >= 0 && status_.trials() >= plan_.spec.trials;
  // A model is of no use until every task has a result, so those come before any budget.
  if (out_of_trials && !plan_.spec.model) return StopReason::trials;
  bool any_converged = false;
  bool any_open = false;
  for (int task = 0; task < count_of(tasks_); ++task) {
    if (needs_first_result(task)) return StopReason::none;
    if (tasks_[task].exhausted || !tasks_[task].ranking.best_so_far()) continue;
    (converged(task) ? any_converged : any_open) = true;
  }
  if (out_of_trials) return StopReason::trials;
  if (out_of_time(now)) return StopReason::time;
  if (any_open || in_flight() > 0) return StopReason::none;
  return any_converged ? StopReason::converged : StopReason::exhausted;
}

BuildRequest Session::build_request(int task, BuildRequest::Output output, Trace trace) const {
  return {status_.job,
          output,
          plan_.spec.sources[task],
          std::move(trace),
          plan_.tasks[task].target,
          plan_.spec.estimated,
          output == BuildRequest::Output::candidate ? plan_.longest_whole_seconds() : 0,
          plan_.stand_in};
}

RunRequest Session::run_request(int task, RunRequest::Purpose purpose, std::vector<Artifact> artifacts) const {
  RunRequest request{status_.job,
                     purpose,
                     plan_.spec.sources[task],
                     plan_.tasks[task].target.threads,
                     plan_.has_cold_inputs(task),
                     std::move(artifacts)};
  request.need = plan_.need;
  request.check_effort = plan_.check_effort();
  request.cold_weights = plan_.tasks[task].target.cold_weights && purpose != RunRequest::Purpose::baseline;
  if (plan_.spec.estimated) {
    request.estimated = true;
    request.processor = plan_.tasks[task].target.processor;
    request.deadline_seconds = 60 + plan_.tasks[task].kernel.flop() / slowest_emulation_flops;
    return request;
  }
  // A model's tasks have no baseline.
  const TaskStatus& shown = status_.tasks[task];
  request.deadline_seconds = 5 + 4 * (plan_.spec.model ? shown.flop / slowest_plain_flops : shown.baseline_seconds);
  const TimedCandidate* best_so_far = tasks_[task].ranking.best_so_far();
  if (purpose == RunRequest::Purpose::trial && best_so_far) {
    request.artifacts.push_back(best_so_far->artifact);
    request.best_so_far_seconds = best_so_far->is_remembered ? 0 : best_so_far->seconds;
    // A timeout restarts the runner and recomputes the reference outputs, so allow about as long as that takes.
    request.deadline_seconds = 0.3 + 6 * best_so_far->seconds * request.artifacts[0].fraction;
  } else if (best_so_far) {
    request.deadline_seconds += 6 * best_so_far->seconds;
  }
  return request;
}

void Session::record_peak(double operations_per_second) {
  operations_per_second = std::max(operations_per_second, status_.peak_flops / 2);
  status_.peak_flops = 2 * operations_per_second;
  for (int task = 0; task < count_of(tasks_); ++task) {
    tasks_[task].roofline_seconds = least_operations(plan_.tasks[task].kernel) / operations_per_second;
  }
}

void Session::record_cold_bandwidth(double bytes_per_second) {
  for (int task = 0; task < count_of(tasks_); ++task) {
    const auto& [kernel, target] = plan_.tasks[task];
    const auto cold_bytes = [](const Tensor& tensor) { return tensor.role == Role::weight ? tensor.bytes() : 0; };
    if (target.cold_weights) tasks_[task].cold_read_seconds = sum_of(kernel.tensors, cold_bytes) / bytes_per_second;
  }
}

std::vector<const Record*> Session::worth_rebuilding(int task, const std::vector<Record>& records) const {
  // A job that was interrupted has candidates of its own, which no finals have ranked yet. Nor do any
  // rank those of an anchor.
  const size_t wanted = status_.tasks[task].trials > 0 || plan_.tasks[task].kernel.ranged ? resumed_candidates : 1;
  std::vector<const Record*> chosen;
  for (const Record& record : records) {
    if (record.codegen != plan_.codegen() || record.outcome != Outcome::ok) continue;
    // Finals on a busy machine may have chosen badly, so a record that is much faster than the winner competes too.
    const bool belies_winner =
        chosen.size() == 1 && record.checked && record.seconds < doubtful_win_share * chosen[0]->confirmed_seconds;
    if (chosen.size() >= wanted && !belies_winner) break;
    chosen.push_back(&record);
  }
  return chosen;
}

void Session::record_earlier(int task, TimedCandidate candidate, bool is_stored_best, double now) {
  candidate.is_remembered = true;
  if (is_stored_best) {
    tasks_[task].ranking.enter_stored_best(std::move(candidate));
  } else {
    tasks_[task].ranking.enter(std::move(candidate), 0, 0);
  }
  update_best(task, now);
}

void Session::update_best(int task, double now) {
  TaskState& state = tasks_[task];
  const double best = state.ranking.best_so_far() ? state.ranking.best_so_far()->seconds : 0;
  status_.tasks[task].set_best(now, best);
  if (state.settled_seconds > 0 && best > gain_that_matters * state.settled_seconds) return;
  state.settled_seconds = best;
  state.settled_trials = status_.tasks[task].trials;
}

Record Session::record_measurement(int task, const Trace& trace, u64 program, const Measurement& measurement) {
  turns_ += measurement.turns;
  disturbed_turns_ += measurement.disturbed_turns;
  Record record = tasks_[task].blank;
  record.program = fmt::format("{:016x}", program);
  record.trace = to_text(trace);
  record.outcome = measurement.outcome;
  record.message = measurement.message;
  record.seconds = measurement.seconds;
  record.times = measurement.times;
  record.checked = measurement.checked;
  return record;
}

bool Session::turn_away(int task, const Proposal& proposal, const Artifact& artifact) {
  TaskState& state = tasks_[task];
  const TimedCandidate* best_so_far = state.ranking.best_so_far();
  if (!best_so_far || artifact.spill_bytes <= best_so_far->artifact.spill_bytes) return false;
  ++status_.tasks[task].rejected["spills"];
  // It is reported as slow, or the cost model would keep proposing similar candidates.
  state.untold.push_back({proposal.trace, Outcome::cut, 2 * best_so_far->seconds, "", false});
  return true;
}

/// A score is minus the logarithm of a number of cycles. Earlier trials give the offset that turns one into a time:
/// the task's own, or else the job's, or else those that the model was trained on.
double Session::predicted_seconds(int task, std::optional<double> score, const Record& result) {
  if (!score) return 0;
  std::optional<double>& offset = tasks_[task].score_offset;
  const double predicted = offset || score_offset_ ? std::exp((offset ? *offset : *score_offset_) - *score) : 0;
  if (result.outcome == Outcome::ok) {
    const double seen = *score + std::log(result.seconds);
    if (!offset && score_offset_) {
      tasks_[task].least_predicted_seconds = predicted;
      score_offset_ = std::lerp(*score_offset_, seen, offset_smoothing);
    }
    offset = std::lerp(offset.value_or(seen), seen, offset_smoothing);
  }
  return std::isfinite(predicted) ? predicted : 0;
}

void Session::disqualify(int task, u64 program, Outcome outcome, const std::string& message) {
  tasks_[task].last_failure = fmt::format("{}: {}", name_of(outcome), message);
  tasks_[task].ranking.disqualify(program);
}

Record Session::record_trial(int task, const Proposal& proposal, const std::vector<Artifact>& artifacts,
                             const Measurement& measurement, double now) {
  TaskState& state = tasks_[task];
  TaskStatus& shown = status_.tasks[task];
  --state.in_flight;
  ++shown.trials;

  Record record = record_measurement(task, proposal.trace, proposal.program, measurement);
  if (measurement.outcome == Outcome::ok) {
    const u64 best_so_far = artifacts.size() > 1 ? artifacts[1].program : 0;
    record.seconds = state.ranking.enter({proposal.trace, artifacts[0], measurement.seconds}, best_so_far,
                                         measurement.best_so_far_seconds);
    state.ranking.note_pace(best_so_far, measurement.best_so_far_median);
    update_best(task, now);
    if (!measurement.checked) ++(artifacts[0].is_slice() ? shown.sliced : shown.unchecked);
  } else if (measurement.outcome == Outcome::cut) {
    ++shown.cut;
  } else {
    ++shown.failed[std::string(name_of(measurement.outcome))];
    state.last_failure = fmt::format("{}: {}", name_of(measurement.outcome), measurement.message);
  }
  record.job_seconds = now;
  record.predicted_seconds = predicted_seconds(task, proposal.score, record);
  state.untold.push_back({proposal.trace, measurement.outcome, record.seconds, measurement.message});
  return record;
}

void Session::end(StopReason reason, const std::string& failure, double now) {
  status_.seconds = now;
  if (disturbed_turns_ >= fewest_disturbed_turns &&
      static_cast<double>(disturbed_turns_) > most_disturbed_share * static_cast<double>(turns_))
    status_.warn(busy_machine_warning);
  // With one trial for each task, nothing was chosen by its time.
  if (plan_.spec.has_no_search()) std::erase(status_.warnings, busy_machine_warning);
  status_.stop_reason = reason;
  status_.state = reason == StopReason::cancelled ? JobState::cancelled : JobState::finished;
  if (status_.error.empty() && reason != StopReason::cancelled) status_.error = failure;
  if (status_.error.empty()) return;
  status_.state = JobState::failed;
  status_.stop_reason = StopReason::error;
}

}  // namespace hone
