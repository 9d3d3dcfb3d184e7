#pragma once

#include <stdexcept>

namespace hone {

/// The user's input is at fault, and the message says how. Every other exception is Hone's own failure.
class [[gnu::visibility("default")]] InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace hone
