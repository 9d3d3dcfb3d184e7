#pragma once

#include "kernel/ir/kernel.h"
#include "support/json.h"

namespace hone {

/// The name, role, type and shape of each argument, as clients and plug-ins are told them.
Json arguments_of(const Kernel& kernel);

}  // namespace hone
