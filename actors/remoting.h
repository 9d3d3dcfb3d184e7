#pragma once

#include "actors/spawn.h"
#include "support/channel.h"

/// CAF's remoting runs over a socket pair, whose other end a TlsLink relays. CAF's own TLS can neither revoke a
/// peer nor limit a message, and one connection's failure there ends the others.
namespace hone::actors {

/// For an actor system that is to meet other nodes.
void configure_remoting(caf::actor_system_config& config);

/// The worker's side: offers its executor to whoever is at the other end of the socket that this gives.
Descriptor publish_executor(caf::actor_system& system, const ExecutorActor& executor);

/// The coordinator's side: has the executor at the other end in both pools, for as long as the socket stays open.
Descriptor adopt_executor(caf::actor_system& system, const Services& services, const Enrol& member);

}  // namespace hone::actors
