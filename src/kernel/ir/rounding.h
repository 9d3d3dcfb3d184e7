#pragma once

#include "kernel/ir/type.h"

namespace hone {

/// The nearest `f16` or `bf16`, with ties to even.
std::uint16_t half_bits(Type type, double value);
double half_value(Type type, std::uint16_t bits);

/// The nearest value of any float type.
double round_to(Type type, double value);

/// The nearest `f32` with ten bits of fraction, with ties away from zero, as tensor cores take it.
float round_to_tf32(float value);

}  // namespace hone
