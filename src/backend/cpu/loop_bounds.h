#pragma once

#include "backend/cpu/environment.h"

namespace hone::codegen {

/// The trips [begin, end) of a loop. It is empty unless `begin` is the less.
struct Trips {
  Value* begin = nullptr;
  Value* end = nullptr;
};

/// Of the trips of a nest's loop, at least those in which some point inside meets the conditions.
Trips holding_somewhere(Environment& environment, const Nest& nest, int depth,
                        const std::vector<Condition>& conditions, Trips trips);
/// Only such trips in which every point inside does.
Trips holding_everywhere(Environment& environment, const Nest& nest, int depth,
                         const std::vector<Condition>& conditions, Trips trips);

}  // namespace hone::codegen
