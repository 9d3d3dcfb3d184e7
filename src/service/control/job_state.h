#pragma once

#include <cstdint>
#include <string_view>

namespace hone {

// Clients see these by their names, and the database stores those, so no name may ever change.

enum class JobState : std::uint8_t { queued, running, paused, finished, cancelled, failed };

constexpr std::string_view name_of(JobState value) {
  switch (value) {
    case JobState::queued: return "queued";
    case JobState::running: return "running";
    case JobState::paused: return "paused";
    case JobState::finished: return "finished";
    case JobState::cancelled: return "cancelled";
    case JobState::failed: return "failed";
  }
  return "";
}

/// Why a job's search ended.
enum class StopReason : std::uint8_t { none, time, trials, converged, exhausted, cancelled, error };

constexpr std::string_view name_of(StopReason value) {
  switch (value) {
    case StopReason::none: break;
    case StopReason::time: return "time";
    case StopReason::trials: return "trials";
    case StopReason::converged: return "converged";
    case StopReason::exhausted: return "exhausted";
    case StopReason::cancelled: return "cancelled";
    case StopReason::error: return "error";
  }
  return "";
}

/// What a job spends its time on.
enum class Activity : std::uint8_t { build, run, search };

constexpr std::string_view name_of(Activity value) {
  switch (value) {
    case Activity::build: return "build";
    case Activity::run: return "run";
    case Activity::search: return "search";
  }
  return "";
}

enum class ModelCheck : std::uint8_t { none, passed, failed };

constexpr std::string_view name_of(ModelCheck value) {
  switch (value) {
    case ModelCheck::none: break;
    case ModelCheck::passed: return "passed";
    case ModelCheck::failed: return "failed";
  }
  return "";
}

}  // namespace hone
