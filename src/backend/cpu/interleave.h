#pragma once

#include "backend/cpu/builder.h"

namespace hone::codegen {

/// Emits independent chains of arithmetic, and then shuffles them together, a link of each at a time.
///
/// A core looks only some dozens of vector instructions ahead. So it works on hardly more than one long chain at
/// once, and waits for each link. Code that branches or writes to memory stays as it was emitted.
void emit_interleaved(Builder& b, const std::function<void()>& emit);

}  // namespace hone::codegen
