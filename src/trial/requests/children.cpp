#include "trial/requests/children.h"

#include <fmt/format.h>

#include <csignal>

#include "support/stopwatch.h"
#include "trial/requests/wire.h"

namespace hone {
namespace {

using Ending = ChildProcess::Reply::Kind;

constexpr double build_timeout_seconds = 120;

ChildProcess::Reply call(ChildProcess& child, const std::string& request, double timeout_seconds,
                         const Abandon& abandon) {
  try {
    return child.call(request, timeout_seconds, abandon);
  } catch (const std::exception& error) {
    return {Ending::died, error.what()};
  }
}

}  // namespace

BuildResult BuilderProcess::build(const BuildRequest& request, const Abandon& abandon) {
  const Stopwatch watch;
  const ChildProcess::Reply reply = call(child_, encode(request), build_timeout_seconds, abandon);
  BuildResult result{reply.kind == Ending::abandoned ? Outcome::dropped : Outcome::build};
  if (reply.kind == Ending::answered) {
    result = decode<BuildResult>(reply.text);
  } else {
    result.message = "the builder failed: " + reply.text;
  }
  result.seconds = watch.seconds();
  return result;
}

RunResult RunnerProcess::run(const RunRequest& request, const Abandon& abandon) {
  const Stopwatch watch;
  const ChildProcess::Reply reply = call(child_, encode(request), timeout_for(request), abandon);
  RunResult result;
  if (reply.kind == Ending::answered) {
    result = decode<RunResult>(reply.text);
    if (result.spoils_runner) child_.end();
  } else if (reply.signal == SIGALRM) {
    const bool has_best_so_far = request.purpose == RunRequest::Purpose::trial && request.artifacts.size() > 1;
    result.measurements = {{has_best_so_far ? Outcome::cut : Outcome::timeout,
                            fmt::format("stopped after {:.3g} s", request.deadline_seconds),
                            request.deadline_seconds / request.artifacts.at(0).fraction}};
  } else if (reply.kind == Ending::abandoned) {
    result.measurements = {{Outcome::dropped}};
  } else {
    result.measurements = {{reply.kind == Ending::died ? Outcome::crash : Outcome::timeout, reply.text}};
  }
  result.seconds = watch.seconds();
  return result;
}

}  // namespace hone
