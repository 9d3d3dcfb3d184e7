#pragma once

#include "backend/cpu/builder.h"

/// Functions of f32 scalars or vectors, without branches or calls. Each is within 4 units in the last place.
namespace hone::codegen::f32 {

/// Results below 2^-125 come out as 0, since making a subnormal is very slow on many processors.
Value* exp(Builder& b, Value* x);
Value* log(Builder& b, Value* x);
Value* tanh(Builder& b, Value* x);
Value* erf(Builder& b, Value* x);

}  // namespace hone::codegen::f32
