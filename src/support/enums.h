#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace hone {

/// The values of an enum that have a name. Each `name_of` is a switch that gives "" for any other number, and the
/// compiler refuses a switch that leaves a value out, so this list is always complete.
template <class Enum>
const std::vector<Enum>& all_values() {
  static_assert(sizeof(Enum) == 1);
  static const std::vector<Enum> values = [] {
    std::vector<Enum> named;
    for (int number = 0; number <= UINT8_MAX; ++number) {
      if (!name_of(static_cast<Enum>(number)).empty()) named.push_back(static_cast<Enum>(number));
    }
    return named;
  }();
  return values;
}

template <class Enum>
std::optional<Enum> value_named(std::string_view name) {
  for (const Enum value : all_values<Enum>()) {
    if (name_of(value) == name) return value;
  }
  return std::nullopt;
}

template <class Enum>
std::optional<Enum> value_numbered(std::int64_t number) {
  const auto value = static_cast<Enum>(number);
  return static_cast<std::int64_t>(value) == number && !name_of(value).empty() ? std::optional(value)
                                                                               : std::nullopt;
}

}  // namespace hone
