#include "tools/honed/roles.h"

#include <spdlog/spdlog.h>

#include <random>

#include "actors/control_server.h"
#include "actors/node.h"
#include "actors/remoting.h"
#include "service/cluster/gate.h"
#include "service/cluster/greeting.h"
#include "service/cluster/sockets.h"
#include "support/errors.h"
#include "tools/honed/metrics.h"

namespace hone {
namespace {

constexpr double first_redial_seconds = 0.1;
constexpr double last_redial_seconds = 3;

struct Config : caf::actor_system_config {
  explicit Config(bool remoting) {
    actors::configure(*this);
    if (remoting) actors::configure_remoting(*this);
  }
};

}  // namespace

void coordinate(const Settings& settings, const StateFolder& state, const Descriptor& signals, bool on_demand) {
  std::optional<Authority> authority;
  if (settings.listen) authority.emplace(state.cluster());
  Config config(settings.listen.has_value());
  caf::actor_system system(config);
  actors::Node node(system, settings, state.database());
  std::atomic<i64> last_member = 0;
  std::optional<Gate> gate;
  if (settings.listen) {
    gate.emplace(*settings.listen, std::move(*authority),
                 Gate::Limits{settings.workers, static_cast<double>(settings.silence_seconds)},
                 [&](const Offer& offer) {
                   return actors::adopt_executor(system, node.services(), {++last_member, offer});
                 });
    node.recheck_workers = [&] { gate->recheck(); };
    spdlog::info("workers can join on {}", settings.listen->text());
  }
  const std::shared_ptr<void> metrics = settings.metrics ? serve_metrics(*settings.metrics, node) : nullptr;
  spdlog::info("honed {} serves {}", HONE_VERSION, state.path().string());
  actors::serve_clients(node, settings, state, signals, on_demand);
}

void work(const Settings& settings, const Descriptor& signals) {
  const JoinFile invitation = read_join_file(settings.join);
  using std::filesystem::perms;
  if ((std::filesystem::status(settings.join).permissions() & (perms::group_read | perms::others_read)) !=
      perms::none)
    spdlog::warn("others can read the key in {}; run chmod 600 on it", settings.join);
  const std::string coordinator = invitation.address.text();
  Config config(true);
  caf::actor_system system(config);
  actors::LocalExecutor executor(system, settings);
  if (settings.builders == 0 && !settings.device && executor.offer().gpus.empty())
    throw InputError("a worker must offer builders, a device or both");

  std::minstd_rand jitter(std::random_device{}());
  std::string last_fault;
  for (double pause = first_redial_seconds;; pause = std::min(2 * pause, last_redial_seconds)) {
    try {
      TlsLink link(dial(invitation.address, TlsLink::greeting_seconds, signals), TlsLink::Role::worker,
                   invitation.identity, signals);
      introduce(link, executor.offer());
      spdlog::info("{} has joined {}", invitation.name, coordinator);
      pause = first_redial_seconds;
      last_fault.clear();
      link.relay(actors::publish_executor(system, executor.actor()), settings.silence_seconds);
    } catch (const Refusal& refusal) {
      throw runtime_failure("cannot join {}: {}", coordinator, refusal.what());
    } catch (const std::exception& error) {
      if (signals.wait_readable(0)) return;
      if (last_fault != error.what())
        spdlog::warn("no link to {}, and trying again: {}", coordinator, error.what());
      last_fault = error.what();
    }
    // The coordinator has given that work to others.
    executor.withdraw(actors::every_job);
    if (signals.wait_readable(pause * std::uniform_real_distribution(0.5, 1.0)(jitter))) return;
  }
}

}  // namespace hone
