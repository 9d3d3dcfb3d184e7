#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/signalfd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "actors/control_server.h"
#include "actors/node.h"
#include "support/error.h"

namespace hone {
namespace {

struct Settings {
  std::string state;
  bool on_demand = false;
  bool verbose = false;
};

/// Blocks the signals in this thread and all later ones, so that they arrive only through the descriptor.
Descriptor stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  return Descriptor(check_call(signalfd(-1, &signals, SFD_CLOEXEC), "watch for signals"));
}

void start_logging(const StateFolder& state, const Settings& settings) {
  auto logger =
      std::make_shared<spdlog::logger>("honed", std::make_shared<spdlog::sinks::basic_file_sink_mt>(state.log()));
  if (!settings.on_demand) logger->sinks().push_back(std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
  logger->set_level(settings.verbose ? spdlog::level::debug : spdlog::level::info);
  logger->flush_on(spdlog::level::debug);
  spdlog::set_default_logger(logger);
}

void serve(const Settings& settings) {
  const StateFolder state(settings.state);
  state.create();
  // It is never closed: `hone stop` takes its release as the sign that the process has gone.
  static const Descriptor* const lock = new Descriptor(state.lock(false));
  if (!*lock && settings.on_demand) return;
  if (!*lock) throw std::runtime_error("another daemon already serves " + state.path().string());
  if (settings.on_demand) std::filesystem::current_path("/");
  start_logging(state, settings);
  allow_deep_recursion();
  const Descriptor signals = stop_signals();

  caf::actor_system_config config;
  actors::configure(config);
  caf::actor_system system(config);
  actors::Node node(system, state.database(), sibling_program(""));
  spdlog::info("honed {} serves {}", HONE_VERSION, state.path().string());
  node.resume_jobs();
  actors::serve_clients(node, state, signals, settings.on_demand);
  spdlog::info("honed stops");
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) try {
  hone::Settings settings;
  CLI::App app("Hone's daemon. It runs in the foreground until it gets SIGTERM or 'hone stop'.", "honed");
  app.set_version_flag("--version", HONE_VERSION);
  app.add_option("--state", settings.state,
                 "Folder of the database, log and socket [$HONE_STATE, else $XDG_STATE_HOME/hone]")
      ->type_name("DIR");
  app.add_flag("--on-demand", settings.on_demand,
               "Exit once there is no job and no client, as when 'hone' starts the daemon");
  app.add_flag("-v,--verbose", settings.verbose, "Log every trial");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  hone::serve(settings);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "honed: %s\n", error.what());
  return dynamic_cast<const hone::InputError*>(&error) ? 2 : 1;
}
