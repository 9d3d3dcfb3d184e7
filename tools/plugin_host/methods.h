#pragma once

#include "tools/plugin_host/remote_task.h"

namespace hone::plugin {

/// Carries out one of the daemon's calls, which is for a plug-in of the kind that has that method.
Link::Message invoke(Plugin& plugin, RemoteTask& task, const std::string& method, const Link::Message& request);

}  // namespace hone::plugin
