#pragma once

#include "support/fields.h"

/// Declares an enum together with its `name_of`. The value `none` has no name.
#define HONE_STORED_ENUM(Enum, ...)                     \
  enum class Enum : std::uint8_t { __VA_ARGS__ };       \
  constexpr std::string_view name_of(Enum value) {      \
    using enum Enum;                                    \
    HONE_FOR_EACH(HONE_RETURN_STORED_NAME, __VA_ARGS__) \
    return "";                                          \
  }
#define HONE_RETURN_STORED_NAME(name) \
  if (value == (name) && std::string_view(#name) != "none") return #name;

namespace hone {

// Clients see these by their names, and the database stores those, so no name may ever change.

HONE_STORED_ENUM(JobState, queued, running, paused, finished, cancelled, failed)
/// Why a job's search ended.
HONE_STORED_ENUM(StopReason, none, time, trials, converged, exhausted, cancelled, error)
/// What a job spends its time on.
HONE_STORED_ENUM(Activity, build, run, search)
HONE_STORED_ENUM(ModelCheck, none, passed, failed)

}  // namespace hone
