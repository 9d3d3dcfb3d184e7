#pragma once

#include "backend/cpu/builder.h"

/// Parts of Hexagon's vectors. LLVM's own code for them touches the whole vector after, which may be on a page that
/// faults. These touch only the aligned vectors that hold some of the elements.
namespace hone::codegen::hvx {

/// Whether so many bytes are too many for a scalar register pair, and no whole number of vectors.
bool is_part(i64 bytes);

/// Gives a vector of `width` elements, of which `count` are read.
Value* load_part(Builder& b, llvm::Type* element, Value* from, int count, int width);
void store_part(Builder& b, Value* vector, Value* to, int count);

}  // namespace hone::codegen::hvx
