#pragma once

#include <cstdint>
#include <iterator>
#include <stdexcept>
#include <utility>

namespace hone {

using i64 = std::int64_t;
using u64 = std::uint64_t;

/// Size and index arithmetic throws std::overflow_error rather than wrap.
inline i64 checked_add(i64 a, i64 b) {
  i64 sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw std::overflow_error("the result does not fit in 64 bits");
  return sum;
}

inline i64 checked_mul(i64 a, i64 b) {
  i64 product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw std::overflow_error("the result does not fit in 64 bits");
  return product;
}

constexpr i64 floor_div(i64 a, i64 b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
constexpr i64 floor_mod(i64 a, i64 b) { return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0); }
constexpr i64 ceil_div(i64 a, i64 b) { return floor_div(a + b - 1, b); }
constexpr i64 round_up(i64 a, i64 multiple) { return ceil_div(a, multiple) * multiple; }

/// A container's size as the type that ids have.
constexpr int count_of(const auto& container) { return static_cast<int>(std::size(container)); }

}  // namespace hone
