#pragma once

#include "schedule/loop_tree.h"
#include "target/target.h"

namespace hone {

/// By the analytic estimate alone.
double rough_seconds(const LoopTree& tree, const Target& target);

/// Takes trips from the outermost loops until a call should last about `seconds`, and gives the share of a call's
/// time that is left. Tiles, strides and copies stay as they are, so that share of the time stands for the whole.
/// The tree is then good for timing only.
double cut_to_slice(LoopTree& tree, const Target& target, double seconds);

}  // namespace hone
