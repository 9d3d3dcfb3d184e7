#pragma once

#include <string>

#include "kernel/ir/kernel.h"
#include "support/rng.h"

namespace hone::test {

/// The text of a small kernel with odd extents. On small integers its results are exact, in any order.
std::string random_kernel(Rng& rng);

/// One sum of narrow products, of a form that dot instructions may fit: with any signedness, offsets and padding.
std::string random_product(Rng& rng);

/// A kernel with run-time sizes: one of the two kinds above with some extents made ranges, or a usual layer.
std::string random_ranged_kernel(Rng& rng);
/// The ends of the ranges come up more often than other values.
SizeValues random_sizes(const Kernel& kernel, Rng& rng);

/// Attention under some mask, with or without a range for its lengths.
std::string random_attention(Rng& rng);
/// Exact integer kernels with a scan, a scatter, a recurrence, or a range that depends on an index.
std::string random_statements(Rng& rng);
/// An exact product with weights of a few bits, in blocks that each have a scale.
std::string random_blocks(Rng& rng, bool may_have_range);

}  // namespace hone::test
