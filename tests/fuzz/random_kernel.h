#pragma once

#include <string>

#include "support/rng.h"

namespace hone::test {

/// The text of a small kernel with odd extents. On small integers its results are exact, in any order.
std::string random_kernel(Rng& rng);

}  // namespace hone::test
