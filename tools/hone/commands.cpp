#include "tools/hone/commands.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <random>
#include <set>
#include <sstream>

#include "support/error.h"
#include "support/files.h"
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

std::map<std::string, i64> parse_sizes(const std::vector<std::string>& definitions) {
  std::map<std::string, i64> sizes;
  for (const std::string& definition : definitions) {
    const size_t equals = definition.find('=');
    const char* end = definition.data() + definition.size();
    const auto parsed = std::from_chars(definition.data() + equals + 1, end, sizes[definition.substr(0, equals)]);
    if (equals == std::string::npos || parsed.ec != std::errc() || parsed.ptr != end) {
      throw InputError(fmt::format("-D {}: expected NAME=VALUE, with a 64-bit integer", definition));
    }
  }
  return sizes;
}

class Commands {
 public:
  explicit Commands(const Options& options) : options_(options), state_(options.state) {}

  ExitStatus run() {
    using Command = void (Commands::*)();
    static const std::map<std::string, Command> table{{"tune", &Commands::tune},
                                                      {"submit", &Commands::submit},
                                                      {"jobs", &Commands::jobs},
                                                      {"status", &Commands::status},
                                                      {"watch", &Commands::watch},
                                                      {"cancel", &Commands::cancel},
                                                      {"trials", &Commands::trials},
                                                      {"show", &Commands::show},
                                                      {"sample", &Commands::sample},
                                                      {"export", &Commands::export_libraries},
                                                      {"db export", &Commands::db_export},
                                                      {"db import", &Commands::db_import},
                                                      {"stop", &Commands::stop}};
    (this->*table.at(options_.command))();
    return interrupt_seen != 0 ? interrupted : exit_status_;
  }

 private:
  Client& client() {
    if (!client_) client_ = options_.no_start ? Client::connect(state_) : Client::connect_or_start(state_);
    if (!client_) throw std::runtime_error("no daemon serves " + state_.path().string());
    return *client_;
  }

  void print(const Json& document, const std::string& text) const {
    fmt::print("{}", options_.json ? to_text(document) + "\n" : text);
  }
  i64 job() const { return options_.job.value_or(0); }

  JobSpec spec() const {
    JobSpec spec{{},
                 options_.target,
                 options_.threads,
                 options_.cold_cache,
                 options_.seconds,
                 options_.trials,
                 options_.seed.value_or(std::random_device()()),
                 options_.strategy,
                 options_.cost_model};
    for (const std::string& path : options_.files) {
      if (path.ends_with(".onnx")) throw InputError(path + ": ONNX models are not supported yet");
      spec.sources.push_back({path, read_file(path, limits::source_bytes), parse_sizes(options_.sizes)});
    }
    return spec;
  }

  void make_output_folder() const {
    std::error_code error;
    std::filesystem::create_directories(options_.output, error);
    if (!error && access(options_.output.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
    if (error) throw InputError(fmt::format("cannot write to the folder {}: {}", options_.output, error.message()));
  }

  std::vector<std::string> write_files(const Json& reply) const {
    make_output_folder();
    std::vector<std::string> paths;
    for (const auto& [name, contents] : reply["files"].items()) {
      paths.push_back(std::filesystem::path(options_.output) / name);
      write_file(paths.back(), contents.is_binary()
                                   ? std::string(contents.get_binary().begin(), contents.get_binary().end())
                                   : contents.get<std::string>());
    }
    return paths;
  }

  i64 start_job(const JobSpec& wanted) {
    if (!options_.preload.empty()) import_records(client(), options_.preload);
    return client().call("submit", {{"spec", wanted}, {"for_export", !options_.output.empty()}})["job"];
  }

  /// Shows progress until the job ends. Ctrl-C cancels the job, or else only stops this.
  JobStatus follow(i64 id, bool cancel_on_interrupt) {
    Progress progress(options_.quiet);
    std::set<std::string> announced;
    i64 last_record = 0;
    i64 shown = 0;
    for (;;) {
      const char* command = interrupt_seen != 0 && cancel_on_interrupt ? "cancel" : "job";
      auto status = client().call(command, {{"job", id}, {"wait", 0.15}}).get<JobStatus>();
      for (const TaskStatus& task : status.tasks) {
        if (task.preloaded == 0 || !announced.insert(task.name).second) continue;
        progress.clear();
        spdlog::info("{}: loaded {} measured records", task.name, task.preloaded);
      }
      if (options_.verbose) {
        progress.clear();
        last_record = for_each_record(client(), id, last_record, [&](const std::string& line) {
          spdlog::debug("{}", trial_line(++shown, Json::parse(line)));
        });
      }
      if (status.ended() || (interrupt_seen != 0 && !cancel_on_interrupt)) return status;
      progress.update(status);
    }
  }

  void report(const JobStatus& status, const std::vector<std::string>& files = {}) {
    Json document = status;
    std::string text = summary_of(status, options_.verbose);
    if (!files.empty()) document["files"] = files;
    for (const std::string& path : files) text += fmt::format("wrote {}\n", path);
    print(document, text);
    if (!status.error.empty()) spdlog::error("hone: {}", status.error);
  }

  void tune() {
    JobSpec wanted = spec();
    // A bad folder should show before the search, not after it.
    if (!options_.output.empty()) make_output_folder();
    catch_interrupts();
    const JobStatus status = follow(start_job(wanted), true);
    if (status.state != "finished") exit_status_ = failed;
    std::vector<std::string> files;
    const std::vector<Source> sources = std::exchange(wanted.sources, {});
    for (size_t task = 0; task < status.tasks.size(); ++task) {
      if (status.tasks[task].best_seconds > 0) wanted.sources.push_back(sources[task]);
    }
    if (!options_.output.empty() && !wanted.sources.empty())
      files = write_files(client().call("export", {{"spec", wanted}}));
    report(status, files);
  }

  void submit() {
    const i64 id = start_job(spec());
    print({{"job", id}}, fmt::format("{}\n", id));
  }

  void watch() {
    catch_interrupts();
    const JobStatus status = follow(job(), false);
    if (status.state == "failed") exit_status_ = failed;
    report(status);
  }

  void cancel() {
    client().call("cancel", {{"job", job()}});
    report(follow(job(), false));
  }

  void jobs() {
    const Json reply = client().call("jobs");
    std::string text =
        fmt::format("{:>5}  {:<10} {:>7} {:>9}  {}\n", "job", "state", "trials", "seconds", "kernels");
    for (const auto& status : reply["jobs"].get<std::vector<JobStatus>>()) {
      text +=
          fmt::format("{:>5}  {:<10} {:>7} {:>9.1f} ", status.job, status.state, status.trials(), status.seconds);
      for (const TaskStatus& task : status.tasks) text += " " + task.name;
      text += "\n";
    }
    print(reply, text);
  }

  void status() {
    if (options_.job) return report(client().call("job", {{"job", job()}}).get<JobStatus>());
    const Json reply = client().call("status");
    const auto field = [](const Json& object, const char* name) {
      return object[name].is_string() ? object[name].get<std::string>() : object[name].dump();
    };
    const Json& builders = reply["builders"];
    std::string text = fmt::format(
        "honed {} (pid {}) serves {}\nrunning jobs: {}\nbuilders: {} of {} busy, {} queued\n",
        field(reply, "version"), field(reply, "pid"), state_.path().string(), field(reply, "running_jobs"),
        field(builders, "busy"), field(builders, "count"), field(builders, "queued"));
    for (const Json& device : reply["devices"]) {
      text += fmt::format("device {}/{}: {} ({}), {} cores, {} of {} credits in use\n", field(device, "node"),
                          field(device, "name"), field(device, "processor"), field(device, "instruction_set"),
                          field(device, "cores"), field(device, "credits_in_use"), field(device, "credits"));
    }
    print(reply, text);
  }

  void trials() {
    Json all = Json::array();
    std::string text;
    for_each_record(client(), job(), 0, [&](const std::string& line) {
      const Json& record = all.emplace_back(Json::parse(line));
      text += trial_line(count_of(all), record) + "\n";
      std::istringstream steps(record["trace"].get<std::string>());
      for (std::string step; options_.verbose && std::getline(steps, step);) {
        if (!step.starts_with("sample ")) text += "         " + step + "\n";
      }
    });
    print({{"trials", all}}, text);
  }

  void show() {
    const Json request{{"spec", spec()}, {"as", options_.form}};
    const Json reply = client().call("show", request);
    print(reply, reply["text"]);
  }

  void write_reply(const std::string& command, const Json& request) {
    const std::vector<std::string> files = write_files(client().call(command, request));
    print({{"files", files}}, fmt::format("wrote {}\n", fmt::join(files, "\nwrote ")));
  }

  void sample() { write_reply("sample", {{"spec", spec()}, {"as", options_.form}, {"count", options_.count}}); }
  void export_libraries() { write_reply("export", {{"spec", spec()}}); }

  void db_export() {
    std::string lines;
    i64 count = 0;
    for_each_record(client(), std::nullopt, 0, [&](const std::string& line) {
      lines += line + "\n";
      ++count;
    });
    write_file(options_.output, lines);
    print({{"records", count}}, fmt::format("wrote {} records to {}\n", count, options_.output));
  }

  void db_import() {
    const Json result = import_records(client(), options_.preload);
    print(result, fmt::format("read {} records, {} of them new; skipped {} damaged lines\n",
                              result["records"].get<i64>(), result["added"].get<i64>(), result["damaged"].size()));
  }

  void stop() {
    std::optional<Client> running = Client::connect(state_);
    if (running) {
      running->call("stop");
      state_.lock(true);
    }
    print({{"stopped", running.has_value()}}, running ? "the daemon has stopped\n" : "no daemon was running\n");
  }

  const Options& options_;
  StateFolder state_;
  std::optional<Client> client_;
  ExitStatus exit_status_ = done;
};

}  // namespace

ExitStatus run(const Options& options) { return Commands(options).run(); }

}  // namespace hone::cli
