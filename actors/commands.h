#pragma once

#include "support/json.h"

namespace hone::actors {

class Node;

/// Carries out one request of the control protocol, and gives its result. Throws InputError or std::runtime_error.
Json execute(Node& node, const std::string& command, const Json& request);

}  // namespace hone::actors
