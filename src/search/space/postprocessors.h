#pragma once

#include "schedule/loop_tree.h"
#include "target/target.h"

/// Checks on a finished loop tree. They turn away what is legal but not worth building.
namespace hone::postprocessor {

using Check = Rejection (*)(const LoopTree&, const Target&);

/// A register tile so large that compiling it would take longer than many trials.
Rejection code_size(const LoopTree& tree, const Target& target);
/// More accumulators than registers.
Rejection registers(const LoopTree& tree, const Target& target);
/// Copies that take far more memory than the kernel's own tensors.
Rejection workspace(const LoopTree& tree, const Target& target);
/// Buffers of a thread's own that would not fit Hexagon's scratch memory.
Rejection vtcm(const LoopTree& tree, const Target& target);
/// A launch with more shared memory than a block can have, or with registers that would surely spill.
Rejection device_limits(const LoopTree& tree, const Target& target);

}  // namespace hone::postprocessor
