#pragma once

#include <fmt/format.h>

namespace hone {

inline std::string duration_text(double seconds) {
  for (const auto& [unit, size] : {std::pair("s", 1.0), std::pair("ms", 1e-3), std::pair("us", 1e-6)}) {
    if (seconds >= size) return fmt::format("{:.4g} {}", seconds / size, unit);
  }
  return fmt::format("{:.3g} ns", seconds * 1e9);
}

}  // namespace hone
