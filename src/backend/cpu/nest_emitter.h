#pragma once

#include "backend/cpu/environment.h"

namespace hone::codegen {

/// A thread's part of the iterations of a nest's parallel loops, numbered in the order in which they run.
struct Share {
  Value* begin = nullptr;
  Value* end = nullptr;
};

/// How many iterations there are to share.
i64 parallel_iterations(const Nest& nest, int first_loop = 0);

/// Emits a nest with those inside it. The share is needed only if it has parallel loops.
void emit_nest(Environment& environment, const Nest& nest, Share share = {});

}  // namespace hone::codegen
