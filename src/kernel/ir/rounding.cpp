#include "kernel/ir/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace hone {
namespace {

constexpr int sign_bit = 0x8000;

struct HalfFormat {
  explicit HalfFormat(Type type)
      : fraction_bits(info_of(type).fraction_bits),
        least_exponent(2 - (sign_bit >> (fraction_bits + 1))),
        infinity(sign_bit - (1 << fraction_bits)) {}

  int fraction_bits;
  int least_exponent;
  int infinity;
};

}  // namespace

std::uint16_t half_bits(Type type, double value) {
  const HalfFormat format(type);
  if (std::isnan(value)) return sign_bit - 1;
  const double size = std::min(std::abs(value), 0x1p200);
  const int exponent = size == 0 ? format.least_exponent : std::max(std::ilogb(size), format.least_exponent);
  // The leading one, and any carry out of the fraction, add to the exponent's field.
  const int units = static_cast<int>(std::nearbyint(std::ldexp(size, format.fraction_bits - exponent)));
  const int bits = ((exponent - format.least_exponent) << format.fraction_bits) + units;
  return std::min(bits, format.infinity) | (std::signbit(value) ? sign_bit : 0);
}

double half_value(Type type, std::uint16_t bits) {
  const HalfFormat format(type);
  const int magnitude = bits & (sign_bit - 1);
  if (magnitude > format.infinity) return NAN;
  const int scale = std::max((magnitude >> format.fraction_bits) - 1, 0);
  const double size = magnitude == format.infinity
                          ? INFINITY
                          : std::ldexp(magnitude - (scale << format.fraction_bits),
                                       scale + format.least_exponent - format.fraction_bits);
  return (bits & sign_bit) != 0 ? -size : size;
}

double round_to(Type type, double value) {
  if (is_half(type)) return half_value(type, half_bits(type, value));
  return type == Type::f32 ? static_cast<float>(value) : value;
}

float round_to_tf32(float value) {
  return std::isnan(value) ? value
                           : std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1FFFU);
}

}  // namespace hone
