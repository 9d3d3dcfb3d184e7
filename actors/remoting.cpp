#include "actors/remoting.h"

#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>

#include "actors/ask.h"
#include "service/cluster/frame_limit.h"

namespace hone::actors {
namespace {

static_assert(FrameLimit::header_bytes == caf::io::basp::header_size);

constexpr std::uint16_t no_port = 0;

caf::actor broker_of(caf::actor_system& system) {
  return system.middleman().named_broker<caf::io::basp_broker>(caf::atom("BASP"));
}

std::pair<Descriptor, caf::io::scribe_ptr> new_ends(caf::actor_system& system) {
  std::array<int, 2> ends{};
  check_call(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Descriptor(ends[0]), system.middleman().backend().new_scribe(ends[1])};
}

}  // namespace

void configure_remoting(caf::actor_system_config& config) {
  config.load<caf::io::middleman>();
  config.set("middleman.heartbeat-interval", caf::timespan(std::chrono::seconds(1)));
  // TlsLink detects silence. CAF would time out while a large message is still arriving.
  config.set("middleman.connection-timeout", caf::timespan(0));
  config.set("middleman.workers", 0);
}

Descriptor publish_executor(caf::actor_system& system, const ExecutorActor& executor) {
  auto [ours, theirs] = new_ends(system);
  caf::anon_send(broker_of(system), caf::publish_atom_v, std::move(theirs), no_port,
                 caf::actor_cast<caf::strong_actor_ptr>(executor), std::set<std::string>());
  return std::move(ours);
}

Descriptor adopt_executor(caf::actor_system& system, const Services& services, const Enrol& member) {
  auto ends = new_ends(system);
  system.spawn([=, scribe = std::move(ends.second)](caf::event_based_actor* self) mutable {
    const auto report = [=](const std::string& cause) {
      spdlog::error("{} was admitted, but gets no work, since connecting to its actors failed: {}",
                    member.offer.node, cause);
    };
    self->request(broker_of(self->system()), no_timeout, caf::connect_atom_v, std::move(scribe), no_port)
        .then(
            [=](const caf::node_id&, const caf::strong_actor_ptr& remote, const std::set<std::string>&) {
              if (!remote) return report("it offers no executor");
              const auto executor = caf::actor_cast<ExecutorActor>(remote);
              caf::anon_send(services.builders, member, executor);
              caf::anon_send(services.runners, member, executor);
              // The proxy ends with the connection.
              executor->attach_functor(
                  [builders = services.builders, runners = services.runners, node = member.node] {
                    caf::anon_send(builders, Leave{node});
                    caf::anon_send(runners, Leave{node});
                  });
            },
            [=](const caf::error& error) { report(describe(self->system(), error)); });
  });
  return std::move(ends.first);
}

}  // namespace hone::actors
