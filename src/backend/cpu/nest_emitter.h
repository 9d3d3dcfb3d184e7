#pragma once

#include "backend/cpu/environment.h"

namespace hone::codegen {

/// A thread's part of the iterations of a nest's parallel loops, numbered in the order in which they run.
struct Share {
  Value* begin = nullptr;
  Value* end = nullptr;
};

/// Emits a nest with those inside it. The share is needed only if it has parallel loops.
void emit_nest(Environment& environment, const Nest& nest, Share share = {});
/// How many iterations the parallel loops from `first_loop` inward have in this call.
Value* parallel_iterations(Environment& environment, const Nest& nest, int first_loop);

}  // namespace hone::codegen
