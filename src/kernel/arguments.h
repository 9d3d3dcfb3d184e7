#pragma once

#include "kernel/ir/kernel.h"
#include "support/json.h"

namespace hone {

/// The name, role, type and shape of each argument, as clients and plug-ins are told them. Where
/// a shape varies, it is the largest, and "lengths" has a formula for each dimension.
Json arguments_of(const Kernel& kernel);
/// The name and range of each run-time size.
Json sizes_of(const Kernel& kernel);

}  // namespace hone
