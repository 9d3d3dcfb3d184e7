#pragma once

#include <fmt/format.h>

#include "hone/error.h"

/// Exceptions with a formatted message.
namespace hone {

/// For a fault in what the user gave.
template <class... Args>
InputError input_error(fmt::format_string<Args...> pattern, Args&&... args) {
  return InputError(fmt::format(pattern, std::forward<Args>(args)...));
}

template <class... Args>
std::runtime_error runtime_failure(fmt::format_string<Args...> pattern, Args&&... args) {
  return std::runtime_error(fmt::format(pattern, std::forward<Args>(args)...));
}

}  // namespace hone
