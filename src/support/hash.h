#pragma once

#include <xxhash.h>

#include <vector>

#include "support/arithmetic.h"

namespace hone {

/// A structure flattened to integers, for comparing and hashing.
using Words = std::vector<i64>;

inline u64 hash_of(const Words& words) { return XXH3_64bits(words.data(), words.size() * sizeof(i64)); }

}  // namespace hone
