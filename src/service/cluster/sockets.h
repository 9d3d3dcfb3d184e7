#pragma once

#include "service/cluster/address.h"
#include "support/channel.h"

/// TCP sockets that never block. The functions throw std::runtime_error.
namespace hone {

Descriptor listen_on(const Address& address);
/// Empty if nobody is waiting. `peer` is set to who it is.
Descriptor accept_from(const Descriptor& listener, std::string& peer);
/// Gives up when `stop` becomes readable.
Descriptor dial(const Address& address, double seconds, const Descriptor& stop);

}  // namespace hone
