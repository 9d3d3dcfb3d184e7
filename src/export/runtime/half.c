// LLVM calls these to convert f16 on an x86 processor without F16C. The system's libgcc may be too old for them.
#include <stdint.h>

enum { dropped_bits = 23 - 10, half_sign = 0x8000, half_infinity = 0x7C00, half_quiet_nan = 0x7E00 };

typedef union {
  _Float16 value;
  uint16_t bits;
} half;
typedef union {
  float value;
  uint32_t bits;
} single;

float widen_half(_Float16 value) __asm__("__extendhfsf2");
_Float16 narrow_to_half(float value) __asm__("__truncsfhf2");

float widen_half(_Float16 value) {
  const uint32_t bits = (half){value}.bits, size = bits & (half_sign - 1);
  single wide = {.bits = size << dropped_bits};
  // The two formats' exponents have biases that are 112 apart.
  wide.value *= 0x1p112F;
  if (size >= half_infinity) wide.bits |= (single){__builtin_inff()}.bits;
  wide.bits |= (bits & half_sign) << 16;
  return wide.value;
}

_Float16 narrow_to_half(float value) {
  const single size = {__builtin_fabsf(value)};
  uint32_t bits = half_quiet_nan;
  if (size.value < 0x1p-14F) {
    // Beside 0.5, the last bit of an f32 is worth that of a subnormal f16, so the addition does the rounding.
    bits = (single){size.value + 0.5F}.bits - (single){0.5F}.bits;
  } else if (size.value < 0x1p16F) {
    const uint32_t below_half = (1U << (dropped_bits - 1)) - 1, is_odd = size.bits >> dropped_bits & 1;
    bits = ((single){size.value * 0x1p-112F}.bits + below_half + is_odd) >> dropped_bits;
  } else if (!__builtin_isnan(value)) {
    bits = half_infinity;
  }
  return (half){.bits = bits | ((single){value}.bits >> 16 & half_sign)}.value;
}
