#pragma once

#include "service/config/settings.h"
#include "service/control/state_folder.h"

/// The two things that a daemon can be. Each returns once `signals` is readable.
namespace hone {

/// The caller holds the state folder's lock. With `on_demand`, it also returns once there is nothing to do.
void coordinate(const Settings& settings, const StateFolder& state, const Descriptor& signals, bool on_demand);

/// Throws if the coordinator refuses it for good.
void work(const Settings& settings, const Descriptor& signals);

}  // namespace hone
