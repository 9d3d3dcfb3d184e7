#pragma once

#include <string>

#include "support/rng.h"

namespace hone::test {

/// The text of a small kernel with odd extents. On small integers its results are exact, in any order.
std::string random_kernel(Rng& rng);

/// One sum of narrow products, of a form that dot instructions may fit: with any signedness, offsets and padding.
std::string random_product(Rng& rng);

}  // namespace hone::test
