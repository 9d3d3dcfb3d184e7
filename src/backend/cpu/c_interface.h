#pragma once

#include "backend/cpu/entry_points.h"
#include "kernel/ir/kernel.h"

namespace hone::codegen {

/// Adds the functions that `c_header` declares, and hides the entry points behind them.
void emit_c_interface(Builder& b, const Kernel& kernel, const LoopTree& tree, const Target& target,
                      EntryPoints entries);

}  // namespace hone::codegen
