#pragma once

#include "support/stopwatch.h"
#include "trial/worker/loaded_candidate.h"

namespace hone {

/// Checks the request's artifacts, times them in turns until its budget is spent by `watch`, and tries them on
/// extreme values, which spoils the bench. One for which no time is left comes back as dropped, but never the
/// first.
std::vector<Measurement> hold_finals(const RunRequest& request, Bench& bench,
                                     const std::function<std::unique_ptr<LoadedCandidate>()>& make_loaded,
                                     const Stopwatch& watch);

}  // namespace hone
