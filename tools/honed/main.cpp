#include <sched.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "hone/error.h"
#include "support/process.h"
#include "support/stopwatch.h"
#include "tools/completion.h"
#include "tools/honed/roles.h"

namespace hone {
namespace {

/// How long to wait for the state folder's lock. A daemon started for a single command has exited by then.
constexpr double lock_patience_seconds = 2;

struct Flags {
  std::string config;
  std::string state;
  std::string listen;
  std::string join;
  bool on_demand = false;
  bool verbose = false;
};

Settings settings_for(const Flags& flags) {
  std::filesystem::path file = flags.config;
  // A worker beside a coordinator must not take the other's settings.
  if (file.empty() && flags.join.empty() && exists(StateFolder(flags.state).settings()))
    file = StateFolder(flags.state).settings();
  Settings settings = file.empty() ? Settings() : read_settings(file);
  if (flags.config.empty() || !flags.state.empty()) settings.state = flags.state;
  if (!flags.listen.empty()) settings.listen = parse_address(flags.listen);
  if (!flags.join.empty()) settings.join = flags.join;
  if (flags.verbose) settings.log_level = "debug";
  if (!settings.join.empty() && (settings.listen || settings.metrics || flags.on_demand))
    throw InputError("a worker only joins; listening, metrics and clients are for a coordinator");
  return settings;
}

/// Blocks the signals in this thread and all later ones, so that they arrive only through the descriptor.
Descriptor stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  return Descriptor(check_call(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals"));
}

/// A worker's link takes four descriptors, and the usual soft limit is 1024.
void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// As it is loaded, OpenMP's library would bind this process to one core if these say so, and every child likewise.
/// They are meant for the user's own programs. This runs before any library starts, and so before `unsetenv` works.
void drop_openmp_placement(int /*count*/, char** /*arguments*/, char** environment) {
  char** kept = environment;
  for (char** entry = environment; *entry; ++entry) {
    const auto is_set_here = [&](std::string_view name) { return std::string_view(*entry).starts_with(name); };
    if (std::ranges::none_of(std::array{"OMP_PROC_BIND=", "OMP_PLACES=", "GOMP_CPU_AFFINITY=", "OMP_NUM_THREADS=",
                                        "OMP_THREAD_LIMIT="},
                             is_set_here))
      *kept++ = *entry;
  }
  *kept = nullptr;
}
[[gnu::section(".preinit_array"), gnu::used]] constexpr auto* run_first = drop_openmp_placement;

/// Undoes the CPU affinity inherited from the client that started this daemon. A cpuset still limits it.
void use_every_core() {
  // Linux can be built for up to 8,192 CPUs.
  std::array<cpu_set_t, 8192 / CPU_SETSIZE> all{};
  std::memset(all.data(), 0xFF, sizeof all);
  check_call(sched_setaffinity(0, sizeof all, all.data()), "use every core");
}

void start_logging(const Settings& settings, const std::filesystem::path& file, bool to_stderr) {
  auto logger = std::make_shared<spdlog::logger>("honed");
  if (!file.empty()) {
    logger->sinks().push_back(std::make_shared<spdlog::sinks::rotating_file_sink_mt>(
        file, static_cast<size_t>(settings.log_megabytes) << 20, settings.log_files));
  }
  if (to_stderr) logger->sinks().push_back(std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
  logger->set_level(spdlog::level::from_str(settings.log_level));
  logger->flush_on(spdlog::level::debug);
  spdlog::set_default_logger(logger);
}

void serve(const Flags& flags) {
  const Settings settings = settings_for(flags);
  allow_deep_recursion();
  allow_many_descriptors();
  if (!settings.join.empty()) {
    start_logging(settings, {}, true);
    return work(settings, stop_signals());
  }
  const StateFolder state(settings.state);
  state.create();
  // It is never closed: `hone stop` takes its release as the sign that the process has gone.
  static Descriptor* const lock = new Descriptor(state.lock(false));
  for (const Stopwatch waited; !*lock; *lock = state.lock(false)) {
    if (flags.on_demand) return;
    if (waited.seconds() > lock_patience_seconds)
      throw std::runtime_error("another daemon already serves " + state.path().string());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (flags.on_demand) {
    std::filesystem::current_path("/");
    use_every_core();
  }
  start_logging(settings, state.log(), !flags.on_demand);
  coordinate(settings, state, stop_signals(), flags.on_demand);
  spdlog::info("honed stops");
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  hone::Flags flags;
  CLI::App app("Hone's daemon, as a coordinator or a worker. It runs in the foreground until it gets SIGTERM.",
               "honed");
  app.set_version_flag("--version", HONE_VERSION);
  app.add_option("--config", flags.config,
                 "A TOML file of settings [honed.toml in the state folder, if there is one]")
      ->type_name("FILE");
  app.add_option("--state", flags.state,
                 "Folder of the database, keys, log and socket [$HONE_STATE, else $XDG_STATE_HOME/hone]")
      ->type_name("DIR");
  app.add_option("--listen", flags.listen, "Take workers on this address; 'hone cluster init' comes first")
      ->type_name("HOST:PORT");
  app.add_option("--join", flags.join, "Be a worker, with a file from 'hone cluster invite'")->type_name("FILE");
  app.add_flag("--on-demand", flags.on_demand,
               "Exit once there is no job and no client, as when 'hone' starts the daemon");
  app.add_flag("-v,--verbose", flags.verbose, "Log every trial");
  if (hone::print_completions(app, std::span(argv, argc))) return 0;
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  hone::serve(flags);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "honed: %s\n", error.what());
  return dynamic_cast<const hone::InputError*>(&error) ? 2 : 1;
}
