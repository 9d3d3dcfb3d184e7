#pragma once

#include <functional>

#include "trial/worker/loaded_candidate.h"

namespace hone {

/// Answers a request for a survey. An artifact that fails at some sizes is not tried at the rest.
std::vector<Measurement> hold_survey(const RunRequest& request,
                                     const std::function<std::unique_ptr<LoadedCandidate>()>& make_loaded);

}  // namespace hone
