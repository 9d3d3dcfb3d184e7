#pragma once

#include "actors/node.h"

namespace hone::actors {

/// Throws InputError if this job's result could not be exported to `folder`, which may be empty. So the user learns
/// that before the search.
void check_exportable(Node& node, const JobPlan& plan, const std::string& folder);

/// The control protocol's `export`.
Json export_libraries(Node& node, const Json& request);

}  // namespace hone::actors
