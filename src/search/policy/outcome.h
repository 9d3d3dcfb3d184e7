#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hone {

/// How a trial ended.
enum class Outcome : std::uint8_t {
  ok,
  cut,  ///< Stopped for being far slower than the best. Its time is a lower bound, and it was not checked.
  build,
  crash,
  timeout,
  wrong,
  dropped,  ///< Its job no longer wanted it. This is no trial.
};

inline constexpr std::array<std::string_view, 7> outcome_names{"ok",      "cut",   "build",  "crash",
                                                               "timeout", "wrong", "dropped"};
constexpr std::string_view name_of(Outcome outcome) { return outcome_names[static_cast<size_t>(outcome)]; }

}  // namespace hone
