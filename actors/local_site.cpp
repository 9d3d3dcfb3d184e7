#include "actors/local_site.h"

#include <unistd.h>

#include "actors/ask.h"
#include "hone/error.h"

namespace hone::actors {
namespace {

constexpr int most_default_builders = 8;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

LocalSite::LocalSite(caf::actor_system& system, const Settings& settings) : system_(system) {
  const Host host = detect_host();
  const std::filesystem::path programs =
      settings.programs.empty() ? sibling_program("") : std::filesystem::path(settings.programs);
  offer_ = {.node = host_name(),
            .builders = settings.builders < 0 ? std::min(host.threads, most_default_builders) : settings.builders,
            .credits = settings.device ? settings.credits : 0};
  // Even a node that lends none needs a builder, since only they know LLVM's processors.
  std::vector<BuildFunction> builders(std::max(offer_.builders, 1));
  for (BuildFunction& build : builders)
    build = std::bind_front(&BuilderProcess::build, std::make_shared<BuilderProcess>(programs / "hone-builder"));
  const RunFunction run = [child = std::make_shared<RunnerProcess>(programs / "hone-runner")](
                              const RunRequest& request, const Abandon& abandon) {
    RunResult result = child->run(request, abandon);
    result.device = "cpu";
    return result;
  };
  actor_ = spawn_site(system, builders, settings.device ? run : nullptr, settings.credits);
  offer_.machine = make_machine(processor(""), host);
}

LocalSite::~LocalSite() { caf::anon_send_exit(actor_, caf::exit_reason::user_shutdown); }

BuildResult LocalSite::build(BuildRequest request) {
  request.owner = no_job;
  BuildResult result = ask<BuildReport>(system_, actor_, BuildOrder{0, std::move(request)}).result;
  if (result.input_at_fault) throw InputError(result.message);
  if (result.outcome == Outcome::dropped) throw std::runtime_error("the daemon is stopping");
  if (result.outcome != Outcome::ok) throw std::runtime_error(result.message);
  return result;
}

Processor LocalSite::processor(const std::string& name) {
  {
    const std::scoped_lock lock(mutex_);
    if (processors_.contains(name)) return processors_[name];
  }
  Processor described =
      build({.product = BuildRequest::Product::processor, .target = {.processor = {.name = name}}}).processor;
  const std::scoped_lock lock(mutex_);
  return processors_[name] = std::move(described);
}

void LocalSite::withdraw(i64 owner) {
  for (const bool runs : {false, true}) caf::anon_send(actor_, Withdraw{owner, runs});
}

}  // namespace hone::actors
