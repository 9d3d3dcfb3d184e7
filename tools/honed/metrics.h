#pragma once

#include <memory>

#include "actors/overview.h"
#include "service/cluster/address.h"

namespace hone {

/// Serves Prometheus metrics for as long as the result lives. Throws std::runtime_error if it cannot listen.
std::shared_ptr<void> serve_metrics(const Address& address, actors::Node& node);

}  // namespace hone
