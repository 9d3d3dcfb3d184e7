#pragma once

#include "backend/cpu/builder.h"

/// Functions of f32 scalars or vectors, without branches or calls. Each is within 4 units in the last place.
namespace hone::codegen::f32 {

/// Results below 2^-125 come out as 0, since making a subnormal is very slow on many processors.
Value* exp(Builder& b, Value* x);
/// The reciprocal of the sigmoid.
Value* one_plus_exp_of_minus(Builder& b, Value* x);
Value* log(Builder& b, Value* x);
Value* tanh(Builder& b, Value* x);
Value* erf(Builder& b, Value* x);
Value* atan(Builder& b, Value* x);
/// sin(x + phase * pi), for a phase of 0 or 1/2 and an angle of at most `largest_angle`.
Value* sine(Builder& b, Value* x, double phase);
constexpr double largest_angle = 0x1p20;

}  // namespace hone::codegen::f32
