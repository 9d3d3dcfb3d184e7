#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "support/arithmetic.h"

namespace hone {

/// A function of the C library or of a compiler's runtime. An emulated program has neither, and asks the host.
struct GuestHelper {
  std::string name;
  /// The result and then the parameters: `h`, `i` and `l` for integers of 16, 32 and 64 bits; `f` and `d` for
  /// floats.
  std::string signature;
  /// On their bits.
  std::function<u64(u64, u64)> compute;
};

const std::vector<GuestHelper>& guest_helpers();

}  // namespace hone
