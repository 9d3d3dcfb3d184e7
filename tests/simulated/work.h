#pragma once

#include "kernel/language/parse.h"
#include "schedule/loop_tree.h"
#include "trial/requests/measurement.h"

/// Builds and runs that compile and time nothing, for tests of what lies around them.
namespace hone::test {

inline double simulated_seconds(u64 program) { return 1e-3 + 1e-6 * static_cast<double>(program % 1000); }

inline BuildResult simulate(const BuildRequest& request) {
  LoopTree tree;
  if (replay(parse_kernel(request.source), request.trace, tree) != Rejection::none)
    return {Outcome::build, "illegal"};
  return {.artifact = {tree.hash()}};
}

inline RunResult simulate(const RunRequest& request) {
  RunResult result;
  const size_t timed = request.purpose == RunRequest::Purpose::finals ? request.artifacts.size() : 1;
  for (size_t at = 0; at < timed; ++at)
    result.measurements.push_back({.seconds = simulated_seconds(request.artifacts[at].program)});
  return result;
}

}  // namespace hone::test
