#include "service/report/figures.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "service/report/chart.h"
#include "support/duration.h"

namespace hone::figure {
namespace {

using chart::Point;
using chart::Scale;

constexpr int strip_cells = 60;
constexpr size_t most_strips = 64;

std::string number_text(double value) { return fmt::format("{:g}", value); }

Scale job_time(const JobStatus& job) {
  return {"seconds of tuning", 0, std::max(job.seconds, 1e-3), false, number_text};
}

Scale call_time(std::string title, double low, double high) {
  return {std::move(title), low / 1.1, high * 1.1, true, duration_text};
}

/// The share of pairs that are in the right order, among those near each other in time.
double concordance(const std::vector<Point>& points) {
  constexpr size_t window = 200;
  double right = 0;
  double pairs = 0;
  for (size_t a = 0; a < points.size(); ++a) {
    for (size_t b = a + 1; b < std::min(points.size(), a + window); ++b) {
      right += (points[a].x < points[b].x) == (points[a].y < points[b].y) ? 1 : 0;
      ++pairs;
    }
  }
  return right / pairs;
}

}  // namespace

std::string framed(std::string_view title, const std::string& body, std::string_view caption) {
  return fmt::format("<figure><h3>{}</h3>{}<figcaption>{}</figcaption></figure>\n", chart::escaped(title), body,
                     chart::escaped(caption));
}

/// Early in a search, this many trials in a row without a gain are common.
constexpr i64 fewest_trials_for_advice = 32;

std::string progress(const JobStatus& job, const TaskStatus& task, const Trials& trials) {
  const char* title = "Best time against tuning time";
  if (task.history.empty()) return framed(title, "", "No trial has succeeded.");
  std::vector<Point> timed;
  std::vector<Point> cut;
  double low = task.history.back().second;
  double high = task.history.front().second;
  for (const Record* trial : trials) {
    if (trial->seconds <= 0 || trial->job_seconds <= 0) continue;
    (trial->outcome == Outcome::ok ? timed : cut).push_back({trial->job_seconds, trial->seconds});
    low = std::min(low, trial->seconds);
    high = std::max(high, trial->seconds);
  }
  std::vector<Point> best;
  for (const auto& [when, seconds] : task.history) {
    if (!best.empty()) best.push_back({when, best.back().y});
    best.push_back({when, seconds});
  }
  best.push_back({job.seconds, best.back().y});
  chart::Plot plot(job_time(job), call_time(job.estimated ? "estimated time of a call" : "time of a call", low,
                                            std::min(high, 20 * low)));
  plot.dots(timed, "trial");
  plot.dots(cut, "cut");
  plot.line(best, "best");
  const double at_half = std::ranges::find_if(best.rbegin(), best.rend() - 1, [&](Point point) {
                           return point.x <= job.seconds / 2;
                         })->y;
  const double gain = 100 * (at_half / best.back().y - 1);
  const std::string advice = task.trials < fewest_trials_for_advice
                                 ? "There were too few trials to say whether more tuning would help."
                                 : fmt::format("The second half of the search gained {:.1f}%, so more tuning {}.",
                                               gain, gain < 1 ? "is unlikely to help" : "may help");
  return framed(title, plot.svg(title),
                "A dot is a trial's fastest call, and the line ends at the winner's median. " + advice);
}

std::string roofline(const JobStatus& job, const TaskStatus& task) {
  const char* title = "The winner on the roofline";
  if (job.peak_flops == 0 || task.bandwidth == 0)
    return framed(title, "", "Only a CPU that Hone itself times on has its peak and bandwidth measured.");
  if (task.best_seconds == 0 || task.flop == 0)
    return framed(title, "", "There is no winner that does arithmetic.");
  const double peak = job.peak_flops / 1e9;
  const double bandwidth = task.bandwidth / 1e9;
  const double ridge = peak / bandwidth;
  const Point winner{task.flop / static_cast<double>(task.bytes), task.flop / task.best_seconds / 1e9};
  const double least = std::min(ridge, winner.x) / 8;
  const double most = std::max(ridge, winner.x) * 8;
  chart::Plot plot(
      {"operations for each byte of the arguments", least, most, true, number_text},
      {"GFLOP/s", std::min(least * bandwidth, winner.y / 2), std::max(peak, winner.y) * 1.6, true, number_text});
  plot.line({{least, least * bandwidth}, {ridge, peak}, {most, peak}}, "roof");
  plot.mark(winner, fmt::format("{:.1f} GFLOP/s", winner.y));
  return framed(
      title, plot.svg(title),
      fmt::format("{:.0f}% of the roof, which is {:.0f} GFLOP/s in f32, and {:.0f} GB/s for reading data of this "
                  "size. Operations count as written, so a kernel that skips some can pass it.",
                  100 * winner.y / std::min(peak, winner.x * bandwidth), peak, bandwidth));
}

std::string predictions(const JobStatus& job, const Trials& trials) {
  const char* title = job.estimated ? "Predicted against estimated" : "Predicted against measured";
  std::vector<Point> points;
  double low = INFINITY;
  double high = 0;
  for (const Record* trial : trials) {
    if (trial->outcome != Outcome::ok || trial->predicted_seconds <= 0) continue;
    points.push_back({trial->predicted_seconds, trial->seconds});
    low = std::min(low, trial->seconds);
    high = std::max(high, trial->seconds);
  }
  if (points.size() < 2) return framed(title, "", "The cost model has chosen too few of the trials.");
  high = std::min(high, 20 * low);
  chart::Plot plot(call_time("predicted", low, high),
                   call_time(job.estimated ? "estimated" : "measured", low, high));
  plot.line({{low / 1.1, low / 1.1}, {high * 1.1, high * 1.1}}, "roof");
  plot.dots(points, "trial");
  return framed(
      title, plot.svg(title),
      fmt::format("Each prediction was made before its trial. The model put {:.0f}% of pairs in the right "
                  "order, where chance would give 50%.",
                  100 * concordance(points)));
}

std::string speed_by_size(const JobStatus& job, const RangeStatus& range) {
  const char* title = "Speed against size";
  // A kernel that only moves data has no operations to count.
  const bool computes = std::ranges::all_of(range.points, [](const RangePoint& point) { return point.flop > 0; });
  const auto place = [&](const RangePoint& point) {
    const auto work = static_cast<double>(point.work);
    return Point{work, computes ? point.flop / point.seconds / 1e9 : work / point.seconds / 1e6};
  };
  const std::vector<Point> points = mapped(range.points, place);
  chart::Plot plot(
      {range.work, points.front().x / 1.2, points.back().x * 1.2, true, number_text},
      {std::string(job.estimated ? "estimated " : "") + (computes ? "GFLOP/s" : "of that in a microsecond"), 0,
       std::ranges::max(points, {}, &Point::y).y * 1.1, false, number_text});
  for (int regime = 0; regime <= count_of(range.thresholds); ++regime)
    plot.line(
        mapped(filtered(range.points, [&](const RangePoint& point) { return point.regime == regime; }), place),
        "best");
  plot.dots(points, "trial");
  return framed(
      title, plot.svg(title),
      range.thresholds.empty()
          ? "One schedule serves the whole range."
          : fmt::format("Each line is a regime, with a schedule of its own. They change where {} reaches {}.",
                        range.work, fmt::join(range.thresholds, ", ")));
}

std::string time_spent(const JobStatus& job) {
  const char* title = "Where the time went";
  const auto bars = mapped(job.spent, [](const auto& spent) {
    return chart::Bar{std::string(name_of(spent.first)), spent.second, duration_text(spent.second)};
  });
  return framed(title, chart::bars(bars, title),
                fmt::format("Of {}. Work overlaps, so these can add up to more.", duration_text(job.seconds)));
}

std::string devices(const JobStatus& job, const std::vector<Record>& trials) {
  const char* title = "Devices over time";
  const Scale scale = job_time(job);
  std::map<std::string, std::vector<double>> busy;
  for (const Record& trial : trials) {
    if (trial.run_seconds <= 0) continue;
    std::vector<double>& shares = busy[trial.node.empty() ? trial.device : trial.node + "/" + trial.device];
    shares.resize(strip_cells);
    const double begin = strip_cells * scale.share(trial.job_seconds - trial.run_seconds);
    const double end = strip_cells * scale.share(trial.job_seconds);
    for (int cell = static_cast<int>(begin); cell < end; ++cell)
      shares[cell] += std::min<double>(end, cell + 1) - std::max<double>(begin, cell);
  }
  if (busy.empty()) return framed(title, "", "No run has its time on record.");
  std::vector<std::pair<std::string, std::vector<double>>> rows(busy.begin(), busy.end());
  double total = 0;
  for (const auto& [name, shares] : rows) total += std::reduce(shares.begin(), shares.end()) / strip_cells;
  rows.resize(std::min(rows.size(), most_strips));
  return framed(
      title, chart::strips(rows, scale, title),
      fmt::format(
          "The stronger the colour, the busier. {} device(s) ran this job's trials for {:.0f}% of the time.",
          busy.size(), 100 * total / count_of(busy)));
}

std::string failures(const JobStatus& job) {
  const char* title = "Failures by cause";
  std::map<std::string, i64> failed;
  std::map<std::string, i64> rejected;
  for (const TaskStatus& task : job.tasks) {
    for (const auto& [cause, count] : task.failed) failed[cause] += count;
    for (const auto& [cause, count] : task.rejected) rejected[cause] += count;
  }
  const auto bars = mapped(failed, [](const auto& cause) {
    return chart::Bar{cause.first, static_cast<double>(cause.second), std::to_string(cause.second)};
  });
  const auto reasons =
      mapped(rejected, [](const auto& cause) { return fmt::format("{} for {}", cause.second, cause.first); });
  return framed(title, chart::bars(bars, title),
                fmt::format("{} trial(s) were cut short as too slow. Rejected before running: {}.",
                            sum_of<i64>(job.tasks, &TaskStatus::cut),
                            reasons.empty() ? "none" : fmt::format("{}", fmt::join(reasons, ", "))));
}

}  // namespace hone::figure
