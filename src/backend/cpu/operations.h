#pragma once

#include "backend/cpu/builder.h"
#include "kernel/ir/expr.h"

namespace hone::codegen {

/// An operation on operands of the given type. Scalars are spread to the width of the vectors.
Value* emit_operation(Builder& b, Op op, Type operands, llvm::SmallVector<Value*, 3> args);

Value* emit_rounded_product(Builder& b, Type type, Value* x, Value* y);
/// The product as one division, if a factor is a sigmoid, as in SiLU. Otherwise null.
Value* emit_product_with_sigmoid(Builder& b, Value* x, Value* y);
Value* emit_cast(Builder& b, Type from, Type to, Value* value);
Value* emit_constant(Builder& b, const Node& constant);

}  // namespace hone::codegen
