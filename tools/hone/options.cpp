#include "tools/hone/options.h"

#include <fmt/ranges.h>

#include "hone/error.h"
#include "search/policy/policy.h"
#include "service/tuning/task_scheduler.h"
#include "tools/completion.h"

namespace hone::cli {
namespace {

/// An option that takes one value each time that it is given. The help calls that value `type`.
CLI::Option* option(CLI::App& app, const char* name, const std::string& type, auto& value, const char* help) {
  return app.add_option(name, value, help)->type_name(type)->allow_extra_args(false);
}

constexpr std::string_view completion_script =
#include "completion.bash.inc"
    ;
constexpr const char* target_forms = "cpu|cpu:NAME|aarch64:NAME|hexagon:NAME|cuda|cuda:NAME";

std::string any_of_these(std::span<const std::string_view> names) { return fmt::to_string(fmt::join(names, "|")); }

class Grammar {
 public:
  Grammar() {
    app_.set_version_flag("--version", HONE_VERSION);
    app_.add_flag_callback(
        "--completion", [] { throw CLI::CallForVersion(std::string(completion_script), 0); },
        "Print the script for bash's completion");
    app_.require_subcommand(0, 1);
    app_.footer(
        "Example: hone tune examples/dense.hone -D M=64 --time 10s -o out\n"
        "Exit status: 0 done, 1 the job or the daemon failed, 2 bad usage or input, 130 interrupted.");
    common(app_);
    for (const bool waits : {true, false}) {
      CLI::App& job =
          waits ? command(app_, "tune", "Search for the fastest code, show progress, and print the result")
                : command(app_, "submit", "Start the same search, print the job's id, and return");
      kernels(job, true);
      search(job);
      if (!waits) continue;
      option(job, "-o,--output", "DIR", options_.output, "Export the libraries to this folder");
      name(job);
      job.add_flag("--force", options_.force, "Replace the export of another model of the same name");
    }
    command(app_, "targets", "List the known processors, and the devices that can time each");
    command(app_, "jobs", "List the jobs");
    job_id(command(app_, "status", "Show one job, or the daemon with its pools and devices"));
    job_id(command(app_, "watch", "Show a job's progress until it ends; Ctrl-C only detaches"))->required();
    job_id(command(app_, "pause", "Keep a job from running, also after a restart"))->required();
    job_id(command(app_, "resume", "Let a paused job go on"))->required();
    job_id(command(app_, "cancel", "End a job, keeping its best so far"))->required();
    job_id(command(app_, "trials", "List every trial of a job"))->required();
    CLI::App& report = command(app_, "report", "Write a page of plots about a job");
    job_id(report)->required();
    option(report, "-o,--output", "FILE.html", options_.output, "The page")->required();
    stored_kernels();
    CLI::App& db =
        *app_.add_subcommand("db", "Move records in and out of the database, as JSON lines")->require_subcommand(1);
    command(db, "export", "Write all records").add_option("FILE", options_.output, "The record file")->required();
    command(db, "import", "Merge records; repeating it is harmless")
        .add_option("FILE", options_.preload, "Record files")
        ->required();
    cluster();
    command(app_, "stop", "Stop the daemon, keeping its jobs, and wait until it has gone");
  }

  std::optional<Options> parse(int argc, char** argv) {
    if (print_completions(app_, std::span(argv, argc))) return std::nullopt;
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& done) {
      app_.exit(done);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      throw InputError(std::string(error.what()) + "; see --help");
    }
    if (options_.command.empty()) throw InputError("a command is needed\n\n" + app_.help());
    if (options_.targets.size() > 1 && options_.command != "export")
      throw InputError("--target is given once; tune for each target in turn, and give them all to 'hone export'");
    options_.spec.target = !options_.targets.empty() ? options_.targets[0]
                           : options_.form == "cuda" ? "cuda"
                                                     : "cpu";
    if (options_.form.empty()) options_.form = options_.spec.target.starts_with("cuda") ? "cuda" : "loops";
    return options_;
  }

 private:
  void common(CLI::App& app) {
    const std::string group = "Options of every command";
    option(app, "--state", "DIR", options_.state, "The daemon's folder [$HONE_STATE, else $XDG_STATE_HOME/hone]")
        ->group(group);
    app.add_flag("--no-start", options_.no_start, "Fail if no daemon is running, rather than start one")
        ->group(group);
    app.add_flag("--json", options_.json, "Print one JSON document on stdout")->group(group);
    app.add_flag("-v,--verbose", options_.verbose, "Also show each trial, and where the time went")->group(group);
    app.add_flag("-q,--quiet", options_.quiet, "Show no progress")->group(group);
  }

  CLI::App& command(CLI::App& parent, const std::string& name, const std::string& description) {
    CLI::App& added = *parent.add_subcommand(name, description)->footer("");
    added.callback(
        [this, full = &parent == &app_ ? name : parent.get_name() + " " + name] { options_.command = full; });
    common(added);
    return added;
  }

  CLI::Option* job_id(CLI::App& app) {
    return app.add_option_function<i64>("JOB", [this](i64 id) { options_.job = id; }, "A job's id");
  }

  void kernels(CLI::App& app, bool several) {
    CLI::Option* files = app.add_option("FILE", options_.files,
                                        several ? "Kernel files (.hone), or a model (.onnx)"
                                                : "A kernel file (.hone) or a model (.onnx)")
                             ->required();
    if (!several) files->expected(1);
    option(app, "-D", "NAME=VALUE", options_.sizes,
           "Replace a size, or set a model's dimension; LOW..HIGH leaves it to each call");
    option(app, "--target", target_forms, options_.targets,
           "Such as cpu:znver4, hexagon:v66 or cuda:sm_90 [cpu, which is this host]");
    app.add_option("--threads", options_.spec.threads, "Threads that the kernel will run on [the cores allowed]")
        ->check(CLI::Range(1, 1024));
    app.add_flag("--cold-cache", options_.spec.cold_cache, "Time with the inputs out of cache");
    app.add_flag("--cold-weights", options_.spec.cold_weights,
                 "Time with the weights out of cache [for a large model]");
    app.add_flag("--plain-arithmetic", options_.plain_arithmetic,
                 "In a model, use no Winograd and fold no batch norm");
    app.add_flag("--quantize-activations", options_.quantize_activations,
                 "Round to bytes whatever is multiplied by weights in blocks");
    app.add_option("--context", options_.context,
                   "Take the model as a decoder, for sequences of up to so many tokens")
        ->check(CLI::PositiveNumber);
    app.add_flag("--estimate", options_.spec.estimated, "Go by a static model's times, even if there is a device");
  }

  void name(CLI::App& app) {
    option(app, "--name", "NAME", options_.spec.name, "The name of the library's functions and files [the file's]");
  }

  void seed(CLI::App& app) {
    app.add_option_function<u64>(
        "--seed", [this](u64 value) { options_.seed = value; }, "Seed of the random choices [a new one]");
  }

  void search(CLI::App& app) {
    const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    const CLI::Validator in_seconds = CLI::AsNumberWithUnit(units).description("");
    app.add_option_function<double>(
           "--time", [this](double seconds) { options_.spec.seconds = std::max(seconds, JobSpec::least_seconds); },
           "Time budget, such as 20s or 5m; 0s tries only the first choice [until it stops improving]")
        ->type_name("TIME")
        ->transform(in_seconds)
        ->check(CLI::Range(0.0, 1e8).description(""));
    app.add_option("--trials", options_.spec.trials, "Budget of new trials")
        ->check(CLI::Range(i64{1}, i64{1'000'000'000}).description(""));
    app.add_option("--priority", options_.spec.priority, "-100 to 100; jobs wait for those with a higher one [0]");
    app.add_flag("--when-free", options_.spec.when_free, "Wait whenever other programs use the machine");
    seed(app);
    option(app, "--typical", "NAME=A,B,...", options_.typical,
           "The values of a range that matter most [spread geometrically]");
    option(app, "--preload", "FILE", options_.preload, "Merge a record file into the database first");
    option(app, "--inputs", "FILE.npz", options_.inputs, "Check a model on these inputs [random ones]");
    option(app, "--expect", "FILE.npz", options_.expect, "Check that it then gives these outputs");
    option(app, "--strategy", any_of_these(strategy_names), options_.spec.strategy,
           "How candidates are chosen [evolutionary]");
    option(app, "--cost-model", any_of_these(cost_model_names), options_.spec.cost_model,
           "How their speed is predicted [xgboost]");
    option(app, "--task-scheduler", any_of_these(task_scheduler_names), options_.spec.task_scheduler,
           "How tasks share the budget [gradient]");
    option(app, "--plugin", "FILE", options_.plugins, "Your own parts of the search, in Python (.py) or C++ (.so)");
    option(app, "--param", "NAME=VALUE", options_.params, "A constant for the plug-ins");
    option(app, "--plugin-timeout", "TIME", options_.plugin_timeout, "How long a plug-in may take to answer [30s]")
        ->transform(in_seconds);
  }

  void stored_kernels() {
    const auto form = [&](CLI::App& app) {
      option(app, "--as", "kernel|trace|loops|c|llvm|cuda|asm", options_.form,
             "The form [loops, or cuda for a GPU]");
    };
    const auto folder = [&](CLI::App& app) {
      option(app, "-o,--output", "DIR", options_.output, "The folder to write to")->required();
    };
    const auto runner = [&](CLI::App& app) {
      option(app, "--runner", "NAME", options_.spec.runner, "Go by the times of this plug-in, not by Hone's own");
    };
    CLI::App& show = command(app_, "show", "Print the best known schedule");
    kernels(show, false);
    form(show);
    runner(show);
    CLI::App& sample = command(app_, "sample", "Write distinct valid candidates, built but not run");
    kernels(sample, false);
    form(sample);
    folder(sample);
    seed(sample);
    sample.add_option("--count", options_.count, "How many at most [10]");
    CLI::App& library = command(app_, "export", "Write the best known code as NAME.h, libNAME.so and libNAME.a");
    kernels(library, true);
    folder(library);
    library.footer("With --target given several times, the library holds code for each, and chooses when it runs.");
    name(library);
    option(library, "--preload", "FILE", options_.preload,
           "Make it from this record file, such as an export's NAME.winners.jsonl");
    library.add_flag("--force", options_.force,
                     "Export a model even if it failed its check, or would replace another's export");
    runner(library);
  }

  void cluster() {
    CLI::App& cluster =
        *app_.add_subcommand("cluster", "Manage the keys with which workers join")->require_subcommand(1);
    command(cluster, "init", "Make the cluster's keys, unless it has them");
    CLI::App& invite = command(cluster, "invite", "Write one worker's join file");
    option(invite, "--address", "HOST:PORT", options_.address, "Where the worker will reach 'honed --listen'")
        ->required();
    option(invite, "-o,--output", "FILE", options_.output, "The join file, which holds a secret key")->required();
    option(invite, "--name", "NAME", options_.worker, "The worker's name [a new one]");
    command(cluster, "revoke", "Cut a worker off for good")
        .add_option("NAME", options_.worker, "Its name")
        ->required();
    command(app_, "workers", "List the nodes that are connected");
  }

  CLI::App app_{"Hone finds the fastest correct code for tensor kernels and models.", "hone"};
  Options options_;
};

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) { return Grammar().parse(argc, argv); }

}  // namespace hone::cli
