#include "tools/hone/display.h"

#include <fmt/ranges.h>

#include <fmt/args.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/duration.h"

namespace hone::cli {
namespace {

std::string speed_of(const TaskStatus& task, bool estimated) {
  if (task.best_seconds == 0) return "no result yet";
  const std::string time = (estimated ? "estimated " : "") + duration_text(task.best_seconds);
  return task.flop == 0 ? time : fmt::format("{}, {:.1f} GFLOP/s", time, task.flop / task.best_seconds / 1e9);
}

std::string counts_of(const auto& counts) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, name));
  }
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string bar_of(const JobStatus& status) {
  constexpr int width = 20;
  double done = status.time_budget > 0 ? status.seconds / status.time_budget : -1;
  if (status.trial_budget > 0)
    done = std::max(done, static_cast<double>(status.trials()) / static_cast<double>(status.trial_budget));
  std::string bar(width, ' ');
  if (done < 0) {  // With no budget there is no end to measure against.
    bar.replace(static_cast<size_t>(status.seconds * 5) % (width - 2), 3, "===");
  } else {
    std::fill_n(bar.begin(), static_cast<int>(std::min(done, 1.0) * width), '=');
  }
  return "[" + bar + "]";
}

std::string model_speed(const JobStatus& status, const ModelStatus& model) {
  const auto waiting = std::ranges::count(status.tasks, 0, &TaskStatus::best_seconds);
  if (waiting > 0)
    return fmt::format("{}: {} of {} tasks have no result yet", model.name, waiting, status.tasks.size());
  const std::string sum =
      fmt::format("its {} tasks add up to {}{}", status.tasks.size(), status.estimated ? "an estimated " : "",
                  duration_text(status.tasks_seconds()));
  if (model.seconds == 0) return fmt::format("{}: {}", model.name, sum);
  if (model.check == ModelCheck::failed) return fmt::format("{}: it failed its check; {}", model.name, sum);
  return fmt::format("{}: {} end to end{}, {:.1f}x as fast as untuned, with outputs within {:.1g} of those; {}",
                     model.name, duration_text(model.seconds),
                     model.timed_sizes.empty() ? "" : fmt::format(" at {}", fmt::join(model.timed_sizes, "x")),
                     model.untuned_seconds / model.seconds, model.difference, sum);
}

std::string nodes_of(const TaskStatus& task) {
  if (task.nodes.empty()) return "";
  return fmt::format("  ({}{})", task.nodes[0],
                     task.nodes.size() > 1 ? fmt::format(" and {} more", task.nodes.size() - 1) : "");
}

/// A heading, and the tasks with the largest share of the time.
std::vector<std::string> task_table(const JobStatus& status, size_t most_tasks) {
  constexpr std::string_view row = "  {:>6} {:>4} {:>9} {:>8} {:>6}  {}{}";
  std::vector<std::string> lines{fmt::format(row, "share", "runs", "each", "GFLOP/s", "trials", "task", "")};
  for (const TaskStatus* task : status.tasks_by_share()) {
    if (lines.size() > most_tasks) break;
    const bool known = task->best_seconds > 0;
    const std::string failed = counts_of(task->failed);
    lines.push_back(fmt::format(row, fmt::format("{:.1f}%", 100 * status.share_of(*task)), task->calls,
                                known ? duration_text(task->best_seconds) : "-",
                                known ? fmt::format("{:.1f}", task->flop / task->best_seconds / 1e9) : "-",
                                task->trials, task->name,
                                nodes_of(*task) + (failed == "none" ? "" : "; failed: " + failed)));
  }
  return lines;
}

std::string kernel_summary(const JobStatus& status, const TaskStatus& task, bool verbose) {
  std::string text = fmt::format("  {}: {}", task.name, speed_of(task, status.estimated));
  if (task.best_seconds > 0 && task.baseline_seconds > 0) {
    text += fmt::format(", {}{:.1f}x as fast as the plain loops", task.baseline_estimated ? "about " : "",
                        task.baseline_seconds / task.best_seconds);
  }
  if (!status.runner.empty()) text += fmt::format(", timed by {}", status.runner);
  if (task.unchecked > 0) text += fmt::format("; {} trials are unchecked", task.unchecked);
  const std::string failed = counts_of(task.failed);
  text += failed == "none" ? "\n" : fmt::format("; failed: {}\n", failed);
  if (verbose) text += fmt::format("    rejected before running: {}\n", counts_of(task.rejected));
  return text;
}

std::string range_summary(const RangeStatus& range) {
  std::string text = range.thresholds.empty()
                         ? fmt::format("  {}: one schedule for the whole range\n", range.name)
                         : fmt::format("  {}: {} regimes, which change where {} reaches {}\n", range.name,
                                       range.thresholds.size() + 1, range.work, fmt::join(range.thresholds, ", "));
  for (const RangePoint& point : range.points) {
    text += fmt::format("    {} = {}: {}\n", fmt::join(range.sizes, ", "), fmt::join(point.sizes, ", "),
                        speed_of({.flop = point.flop, .best_seconds = point.seconds}, false));
  }
  return text;
}

/// Fills in a pattern such as "{name} has {cores} cores" from the fields of an object.
std::string filled(std::string_view pattern, const Json& object) {
  fmt::dynamic_format_arg_store<fmt::format_context> fields;
  for (const auto& [name, value] : object.items())
    fields.push_back(fmt::arg(name.c_str(), value.is_string() ? value.get<std::string>() : value.dump()));
  return fmt::vformat(pattern, fields);
}

std::string set_aside_note(const Json& reason) {
  return reason.is_null() ? "" : "; set aside: " + reason.get<std::string>();
}

std::string time_spent(const Spent& spent) {
  return fmt::format("searching took {:.1f} s, building {:.1f} s and running {:.1f} s\n",
                     spent.at(Activity::search), spent.at(Activity::build), spent.at(Activity::run));
}

std::string device_line(const Json& device) {
  return filled(
             "{processor} ({instruction_set}), {cores} cores, {credits_in_use} of {credits} credits in use, {runs} "
             "runs",
             device) +
         set_aside_note(device["set_aside"]) + "\n";
}

}  // namespace

std::string summary_of(const JobStatus& status, bool verbose) {
  std::string text = fmt::format("job {} {}: {} trials in {:.1f} s\n", status.job, status.state_text(),
                                 status.trials(), status.seconds);
  if (!status.waiting.empty()) text += fmt::format("  waiting: {}\n", status.waiting);
  if (status.model) {
    text += fmt::format("{}\n  {}\n", fmt::join(task_table(status, SIZE_MAX), "\n"),
                        model_speed(status, *status.model));
    if (status.ended() && status.model->seconds == 0) text += "  the whole model was not run or checked\n";
  } else {
    for (const TaskStatus& task : status.tasks) text += kernel_summary(status, task, verbose);
    for (const RangeStatus& range : status.ranges) text += range_summary(range);
  }
  for (const auto& [name, calls] : status.plugins) text += fmt::format("  plug-in {}: {} calls\n", name, calls);
  return verbose ? text + "  " + time_spent(status.spent) : text;
}

std::string jobs_table(const Json& jobs) {
  std::string text = fmt::format("{:>5}  {:<10} {:>7} {:>9}  {}\n", "job", "state", "trials", "seconds", "kernels");
  for (const JobStatus& status : jobs.get<std::vector<JobStatus>>()) {
    text += fmt::format("{:>5}  {:<10} {:>7} {:>9.1f} ", status.job, name_of(status.state), status.trials(),
                        status.seconds);
    if (status.model) text += fmt::format(" {} ({} tasks)", status.model->name, status.tasks.size());
    for (const TaskStatus& task : status.tasks) text += status.model ? "" : " " + task.name;
    text += status.waiting.empty() ? "\n" : fmt::format("  ({})\n", status.waiting);
  }
  return text;
}

std::string daemon_summary(const Json& reply, const std::string& state_folder) {
  std::string text = filled("honed {version} (pid {pid}) serves ", reply) + state_folder + "\n";
  text += filled("jobs: {running_jobs} running, {queued_jobs} queued, {paused_jobs} paused\n", reply);
  text += filled("{trials} trials since it started; ", reply) + time_spent(reply["spent"]);
  text += filled("builders: {busy} of {count} busy, {queued} queued\n", reply["builders"]);
  for (const Json& device : reply["devices"])
    text += filled("device {node}/{name}: ", device) + device_line(device);
  return text;
}

std::string workers_table(const Json& workers) {
  std::string text;
  for (const Json& node : workers) {
    text += filled(node["address"].is_null() ? "{name} (the coordinator)" : "{name} ({address})", node);
    text +=
        filled(": {builders} builders, {builds} builds", node) + set_aside_note(node["builders_set_aside"]) + "\n";
    for (const Json& device : node["devices"]) text += filled("  {name}: ", device) + device_line(device);
  }
  return text;
}

std::string targets_table(const Json& targets) {
  constexpr std::string_view row = "{:<24} {:<16} {:<21} {:<30} {}\n";
  std::string text = fmt::format(row, "target", "processor", "times", "narrow arithmetic", "devices");
  for (const Json& target : targets) {
    const auto list = [&](const char* name) {
      return fmt::format("{}", fmt::join(target[name].get<std::vector<std::string>>(), ", "));
    };
    text += fmt::format(row, filled("{target}", target), filled("{processor}", target), filled("{times}", target),
                        list("instructions"), list("devices"));
  }
  return text +
         "Any CPU name of LLVM's also works after cpu: or aarch64:, and any version from v66 on after hexagon:.\n";
}

std::string trial_line(i64 number, const Json& record) {
  const auto seconds = record["seconds"].get<double>();
  const auto text = [&](const char* field) { return record[field].get<std::string>(); };
  return fmt::format("{:>5}  {}  {:<7} {:>9}  {}/{}  {}  {}", number, text("program"), text("outcome"),
                     seconds > 0 ? duration_text(seconds) : "-", text("node"), text("device"), text("kernel"),
                     record["confirmed_seconds"] > 0 ? "winner" : text("message")) +
         (record["estimated"] == true ? " (estimated)" : "") + (record["checked"] == true ? "" : " (unchecked)");
}

Progress::Progress(bool quiet) : quiet_(quiet), terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::update(const JobStatus& status) {
  if (quiet_ || status.tasks.empty() || (!terminal_ && status.seconds < next_line_seconds_)) return;
  std::string line = fmt::format("{:5.1f} s {:5} trials", status.seconds, status.trials());
  if (status.model) line += "  " + model_speed(status, *status.model);
  for (const TaskStatus& task : status.tasks)
    line += status.model ? "" : fmt::format("  {}: {}", task.name, speed_of(task, status.estimated));
  if (!terminal_) {
    if (const TaskStatus& largest = *status.tasks_by_share()[0]; status.model)
      line += fmt::format("; {:.0f}% is {}", 100 * status.share_of(largest), largest.name);
    next_line_seconds_ = status.seconds + std::max(1.0, status.seconds / 10);
    return fmt::print(stderr, "{}\n", line);
  }
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  std::vector<std::string> lines;
  // The cursor can go back only over lines that are on the screen.
  if (status.model) lines = task_table(status, std::max((size.ws_row > 0 ? size.ws_row : 24) - 4, 1));
  lines.push_back(bar_of(status) + line);
  for (std::string& each : lines) each = each.substr(0, size.ws_col > 1 ? size.ws_col - 1 : 79) + "\x1b[K";
  fmt::print(stderr, "{}{}", back_to_start(), fmt::join(lines, "\n"));
  drawn_lines_ = lines.size();
}

void Progress::clear() {
  if (drawn_lines_ > 0) fmt::print(stderr, "{}\x1b[J", back_to_start());
  drawn_lines_ = 0;
}

std::string Progress::back_to_start() const {
  return drawn_lines_ > 1 ? fmt::format("\r\x1b[{}A", drawn_lines_ - 1) : "\r";
}

}  // namespace hone::cli
