#pragma once

#include "actors/node.h"

namespace hone::actors {

/// Answers `export` for a model. Its weights may be far too large for a reply, so the files go straight to the
/// folder.
Json export_model(Node& node, const JobPlan& asked, const ModelSpec& model, const Json& request);

}  // namespace hone::actors
