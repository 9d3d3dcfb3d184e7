#pragma once

#include "service/config/settings.h"
#include "service/control/state_folder.h"

namespace hone::actors {

class Node;

/// Serves the control socket, with a thread for each client. It returns when a client asks the daemon to stop, when
/// `signals` becomes readable, or, with `exit_when_idle`, once there is no job and no client.
void serve_clients(Node& node, const Settings& settings, const StateFolder& state, const Descriptor& signals,
                   bool exit_when_idle);

}  // namespace hone::actors
