#pragma once

#include "schedule/loop_tree.h"

namespace hone {

/// A CPU schedule as GNU C with OpenMP, which has the entry points of a candidate. Register tiles are plain loops,
/// for another compiler to unroll and vectorise.
std::string c_source(const LoopTree& tree);

}  // namespace hone
