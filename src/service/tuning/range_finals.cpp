#include "service/tuning/range_finals.h"

#include <cmath>

#include "backend/common/version.h"
#include "kernel/ir/print.h"
#include "service/tuning/regimes.h"

namespace hone {
namespace {

constexpr double most_leaders_for_each_anchor = 4;
/// With all its tails, a leader takes about this many times as long to build as it did at its anchor.
constexpr double tails_build_factor = 3;
/// The survey gets this share of the budget, and a leader's calls at the largest of its sizes this share of that.
constexpr double timing_share = 0.3;
constexpr double longest_call_share = 0.1;
/// Sizes that the user has called typical count as much as this many others.
constexpr double typical_weight = 4;
/// The largest sizes may be far beyond the anchors, and the tuned code is given this long for each operation there.
constexpr double slowest_flops = 1e8;

}  // namespace

void RangeFinals::start(double budget_seconds) {
  if (stage_ != Stage::waiting) return;
  stage_ = Stage::timing;
  budget_seconds_ = budget_seconds;
  const JobStatus& status = session_.status();
  const double build_seconds = tails_build_factor * status.spent.at(Activity::build) /
                               static_cast<double>(std::max<i64>(1, status.trials()));
  const double affordable = budget_seconds / (2 * build_seconds + 1e-3) / count_of(tasks_);
  const auto each = static_cast<size_t>(can_time() ? std::clamp(affordable, 1.0, most_leaders_for_each_anchor) : 1);

  std::vector<SizeValues> anchors;
  for (const int task : tasks_) {
    const SizeValues& anchor = anchors.emplace_back(session_.plan().tasks[task].kernel.anchor);
    if (!session_.ranking(task).best_so_far()) continue;
    for (const TimedCandidate& finalist : session_.ranking(task).finalists(each))
      leaders_.push_back({{.steps = finalist.trace.steps, .anchor = anchor}, task});
  }
  const double longest_seconds =
      can_time() ? timing_share * longest_call_share * budget_seconds / count_of(leaders_) : 0;
  points_ = sizes_to_time(kernel(), anchors, longest_seconds);
  advance();
}

std::map<u64, BuildRequest> RangeFinals::builds() const {
  std::map<u64, BuildRequest> requests;
  const auto add = [&](u64 number, const Trace& trace) {
    BuildRequest& request = requests[number] =
        session_.build_request(first_task(), BuildRequest::Output::candidate, trace);
    request.source.anchor = {};
    request.estimated = false;
    request.longest_whole_seconds = 0;
  };
  for (size_t at = 0; at < leaders_.size() && stage_ == Stage::timing; ++at) {
    if (!leaders_[at].artifact && leaders_[at].task >= 0) add(at, {.regimes = {leaders_[at].regime}});
  }
  if (stage_ == Stage::edges && !whole_artifact_) add(whole_number, whole_);
  return requests;
}

void RangeFinals::record_build(u64 number, const BuildResult& built) {
  if (built.outcome == Outcome::dropped) return;
  if (built.outcome == Outcome::ok) {
    (number == whole_number ? whole_artifact_ : leaders_[number].artifact) = built.artifact;
  } else {
    drop_failed({number == whole_number ? choices_[0] : static_cast<int>(number)},
                {{built.outcome, built.message}});
  }
  advance();
}

std::vector<int> RangeFinals::entrants() const {
  std::vector<int> numbers = filtered(numbers_below(count_of(leaders_)), [&](int at) {
    const Leader& leader = leaders_[at];
    return leader.task >= 0 &&
           (stage_ == Stage::timing ? leader.seconds.empty() : contains(choices_, at) && !leader.has_sound_tails);
  });
  if (runs_alone_) numbers.resize(std::min<size_t>(numbers.size(), 1));
  return numbers;
}

std::optional<RunRequest> RangeFinals::run() const {
  if (stage_ == Stage::done || !builds().empty() || !session_.plan().spec.runner.empty()) return std::nullopt;
  const std::vector<Artifact> artifacts = stage_ == Stage::edges
                                              ? std::vector{*whole_artifact_}
                                              : mapped(entrants(), [&](int at) { return *leaders_[at].artifact; });
  RunRequest request = session_.run_request(first_task(), RunRequest::Purpose::survey, artifacts);
  request.source.anchor = {};
  request.deadline_seconds += kernel().flop() / slowest_flops * (request.estimated ? 100 : 1);
  if (stage_ == Stage::timing) {
    request.sizes = points_;
    request.budget_seconds = std::max(timing_share * budget_seconds_, 1e-3);
  } else if (stage_ == Stage::tails) {
    request.sizes = sizes_with_tails(kernel());
    request.extremes = !request.estimated;
  } else {
    request.sizes = sizes_at_edges(kernel(), mapped(whole_.regimes, &Trace::least_work));
  }
  return request;
}

void RangeFinals::drop_failed(const std::vector<int>& numbers, const std::vector<Measurement>& measurements) {
  for (size_t at = 0; at < numbers.size(); ++at) {
    const Measurement& measurement = measurements[at];
    if (measurement.outcome == Outcome::ok) continue;
    last_failure_ = fmt::format("{}: {}", name_of(measurement.outcome), measurement.message);
    TaskStatus& shown = session_.status().tasks[std::exchange(leaders_[numbers[at]].task, -1)];
    ++shown.failed[std::string(name_of(measurement.outcome))];
    session_.status().warn(
        fmt::format("a schedule of {} failed over its range, and was left out: {}", kernel().name, last_failure_));
    stage_ = Stage::timing;
  }
}

std::optional<Record> RangeFinals::record_run(const RunResult& result) {
  const std::vector<Measurement>& measurements = result.measurements;
  if (stage_ == Stage::edges) {
    if (measurements[0].outcome == Outcome::ok) return declare_winner(measurements[0].checked);
    // Each regime has passed at smaller sizes, so the one for the largest is the likeliest to be at fault.
    drop_failed({choices_.back()}, measurements);
  } else if (const std::vector<int> numbers = entrants(); numbers.size() != measurements.size()) {
    runs_alone_ = true;
  } else {
    for (size_t at = 0; at < numbers.size(); ++at) {
      if (stage_ == Stage::timing) leaders_[numbers[at]].seconds = measurements[at].times;
      if (stage_ == Stage::tails) leaders_[numbers[at]].has_sound_tails = true;
    }
    drop_failed(numbers, measurements);
  }
  advance();
  return std::nullopt;
}

void RangeFinals::advance() {
  if (stage_ == Stage::timing && builds().empty()) {
    // With no times for other sizes, a leader is taken to fall behind the further it is from its anchor.
    for (Leader& leader : leaders_) {
      if (can_time() || leader.task < 0) continue;
      const double own = seconds_by_work(kernel(), leader.regime.anchor);
      leader.seconds = mapped(points_, [&](const SizeValues& point) {
        const double scale = seconds_by_work(kernel(), point) / own;
        return session_.status().tasks[leader.task].best_seconds * scale *
               (point == leader.regime.anchor ? 1 : 1e3);
      });
    }
    if (entrants().empty()) choose();
  }
  if (stage_ == Stage::tails && (entrants().empty() || !session_.plan().spec.runner.empty())) stage_ = Stage::edges;
}

void RangeFinals::choose() {
  const std::vector<int> sound =
      filtered(numbers_below(count_of(leaders_)), [&](int at) { return leaders_[at].task >= 0; });
  stage_ = sound.empty() ? Stage::done : Stage::tails;
  if (sound.empty()) return;
  const JobPlan& plan = session_.plan();
  const auto times_of = [&](int at) {
    return SurveyedTimes{leaders_[at].artifact->weights_layout, leaders_[at].seconds};
  };
  const std::vector<SizeValues> anchors = anchors_of(kernel().sizes, plan.spec.typical);
  const auto weight_of = [&](const SizeValues& point) {
    return !plan.spec.typical.empty() && contains(anchors, point) ? typical_weight : 1;
  };
  choices_ = choose_regimes(mapped(sound, times_of), mapped(points_, weight_of), !plan.tasks[0].target.is_gpu());
  for (int& choice : choices_) choice = sound[choice];

  whole_ = {};
  const auto work_at = [work = kernel().work(), this](size_t at) { return value_at(work, points_[at]); };
  for (size_t at = 0; at < choices_.size(); ++at) {
    if (at > 0 && choices_[at] == choices_[at - 1]) continue;
    Trace& regime = whole_.regimes.emplace_back(leaders_[choices_[at]].regime);
    if (at == 0) continue;
    const double between = std::sqrt(static_cast<double>(work_at(at - 1)) * static_cast<double>(work_at(at)));
    regime.least_work = std::clamp(static_cast<i64>(std::ceil(between)), work_at(at - 1) + 1, work_at(at));
  }
  whole_artifact_ = whole_.regimes.size() == 1 ? leaders_[choices_[0]].artifact : std::nullopt;
}

std::optional<Record> RangeFinals::take_unchecked_winner() {
  if (session_.plan().spec.runner.empty() || stage_ != Stage::edges || !whole_artifact_) return std::nullopt;
  return declare_winner(false);
}

Record RangeFinals::declare_winner(bool is_checked) {
  stage_ = Stage::done;
  winner_ = whole_;
  const Index work = kernel().work();
  RangeStatus shown{kernel().name, mapped(kernel().sizes, &RunTimeSize::name),
                    to_text(Lengths{work}, kernel().sizes)};
  for (const Trace& regime : std::span(whole_.regimes).subspan(1)) shown.thresholds.push_back(regime.least_work);
  for (size_t at = 0; at < points_.size(); ++at) {
    const Leader& leader = leaders_[choices_[at]];
    if (!can_time() && points_[at] != leader.regime.anchor) continue;
    const i64 amount = value_at(work, points_[at]);
    const auto regime =
        static_cast<int>(std::ranges::upper_bound(shown.thresholds, amount) - shown.thresholds.begin());
    shown.points.push_back({points_[at], amount, kernel().at(points_[at]).flop(), leader.seconds[at], regime});
  }

  const double mean =
      std::exp(sum_of(shown.points, [](const RangePoint& point) { return std::log(point.seconds); }) /
               count_of(shown.points));
  Record record = session_.record_measurement(first_task(), whole_, whole_artifact_->program,
                                              {.seconds = mean, .times = {mean}, .checked = is_checked});
  record.key.workload = kernel().key();
  record.codegen = codegen_version;
  record.kernel = kernel().name;
  record.family = "";
  record.flop = 0;
  record.confirmed_seconds = mean;
  std::erase_if(session_.status().ranges, [&](const RangeStatus& earlier) { return earlier.name == shown.name; });
  session_.status().ranges.push_back(std::move(shown));
  return record;
}

}  // namespace hone
