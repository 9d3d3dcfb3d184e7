#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <sstream>

#include "kernel/language/c_names.h"
#include "service/control/reply_files.h"
#include "support/files.h"
#include "tools/hone/commands.h"
#include "tools/hone/display.h"
#include "tools/hone/record_files.h"

namespace hone::cli {
namespace {

volatile std::sig_atomic_t interrupt_seen = 0;

/// The first Ctrl-C is noted. A second one ends the program at once.
void catch_interrupts() {
  std::signal(SIGINT, [](int) {
    if (interrupt_seen != 0) _exit(interrupted);
    interrupt_seen = 1;
  });
}

i64 start_job(Context& context, const JobSpec& spec, bool may_wait) {
  if (!context.options.preload.empty()) import_records(context.daemon(), context.options.preload);
  const std::string& folder = context.options.output;
  Json request{
      {"spec", spec}, {"for_export", !folder.empty()}, {"may_wait", may_wait}, {"force", context.options.force}};
  if (!folder.empty()) request["folder"] = std::filesystem::absolute(folder);
  return context.daemon().call("submit", request)["job"];
}

/// Shows progress until the job ends. Ctrl-C cancels the job, or else only stops this.
JobStatus follow(Context& context, i64 id, bool cancel_on_interrupt) {
  Progress progress(context.options.quiet);
  std::set<std::string> announced;
  std::string waiting;
  i64 last_record = 0;
  i64 shown = 0;
  for (;;) {
    const char* command = interrupt_seen != 0 && cancel_on_interrupt ? "cancel" : "job";
    auto status = context.daemon().call(command, {{"job", id}, {"wait", 0.15}}).get<JobStatus>();
    for (const TaskStatus& task : status.tasks) {
      if (task.preloaded == 0 || status.model || !announced.insert(task.name).second) continue;
      progress.clear();
      spdlog::info("{}: loaded {} measured records", task.name, task.preloaded);
    }
    if (std::exchange(waiting, status.waiting) != status.waiting && !waiting.empty()) {
      progress.clear();
      spdlog::info("job {} is {}: {}", id, name_of(status.state), waiting);
    }
    if (context.options.verbose) {
      progress.clear();
      last_record = for_each_record(context.daemon(), id, last_record, [&](const std::string& line) {
        spdlog::debug("{}", trial_line(++shown, Json::parse(line)));
      });
    }
    if (status.ended() || (interrupt_seen != 0 && !cancel_on_interrupt)) return status;
    progress.update(status);
  }
}

void report(Context& context, const JobStatus& status, const std::vector<std::string>& files = {}) {
  Json document = status;
  std::string text = summary_of(status, context.options.verbose);
  if (!files.empty()) document["files"] = files;
  for (const std::string& path : files) text += fmt::format("wrote {}\n", path);
  context.print(document, text);
  print_warnings(status.warnings);
  if (!status.error.empty()) spdlog::error("hone: {}", status.error);
  if (interrupt_seen != 0) context.exit_status = interrupted;
}

void tune(Context& context) {
  const std::string& folder = context.options.output;
  JobSpec spec = context.spec();
  // A bad folder should show before the search, not after it.
  if (!folder.empty()) make_output_folder(folder);
  catch_interrupts();
  const JobStatus status = follow(context, start_job(context, spec, false), true);
  if (status.state != JobState::finished) context.exit_status = failed;
  std::vector<std::string> files;
  spec.runner = status.runner;
  spec.estimated = status.estimated;
  if (spec.model && status.model) spec.model->digest = status.model->digest;
  spec.typical = {};
  std::erase_if(spec.sources, [&](const Source& source) {
    const std::string name = kernel_name_for(source.path);
    const auto task = std::ranges::find(status.tasks, name, &TaskStatus::name);
    return task != status.tasks.end() ? task->best_seconds == 0
                                      : std::ranges::count(status.ranges, name, &RangeStatus::name) == 0;
  });
  if (!folder.empty() && (spec.model ? status.error.empty() : !spec.sources.empty())) {
    const Json reply = context.daemon().call("export", {{"spec", spec},
                                                        {"folder", std::filesystem::absolute(folder)},
                                                        {"partial", true},
                                                        {"force", context.options.force}});
    print_warnings(reply.value("warnings", std::vector<std::string>()));
    files = write_reply_files(reply, folder);
  }
  report(context, status, files);
}

void submit(Context& context) {
  const i64 id = start_job(context, context.spec(), true);
  context.print({{"job", id}}, fmt::format("{}\n", id));
}

void watch(Context& context) {
  catch_interrupts();
  const JobStatus status = follow(context, *context.options.job, false);
  if (status.state == JobState::failed) context.exit_status = failed;
  report(context, status);
}

void steer(Context& context) {
  report(context, context.daemon().call(context.options.command, {{"job", *context.options.job}}).get<JobStatus>());
}

void cancel(Context& context) {
  context.daemon().call("cancel", {{"job", *context.options.job}});
  report(context, follow(context, *context.options.job, false));
}

void status(Context& context) {
  if (context.options.job)
    return report(context, context.daemon().call("job", {{"job", *context.options.job}}).get<JobStatus>());
  const Json reply = context.daemon().call("status");
  context.print(reply, daemon_summary(reply, context.state.path()));
}

void trials(Context& context) {
  Json all = Json::array();
  std::string text;
  for_each_record(context.daemon(), context.options.job, 0, [&](const std::string& line) {
    const Json& record = all.emplace_back(Json::parse(line));
    text += trial_line(count_of(all), record) + "\n";
    std::istringstream steps(record["trace"].get<std::string>());
    for (std::string step; context.options.verbose && std::getline(steps, step);) {
      if (!step.starts_with("sample ")) text += "         " + step + "\n";
    }
  });
  context.print({{"trials", all}}, text);
}

void write_report(Context& context) {
  const std::string& path = context.options.output;
  write_file(path, context.daemon().call("report", {{"job", *context.options.job}})["text"].get<std::string>());
  context.print({{"files", {path}}}, fmt::format("wrote {}\n", path));
}

}  // namespace

Commands job_commands() {
  return {{"tune", tune},     {"submit", submit}, {"watch", watch},   {"pause", steer},        {"resume", steer},
          {"cancel", cancel}, {"status", status}, {"trials", trials}, {"report", write_report}};
}

}  // namespace hone::cli
