#pragma once

#include <cmath>
#include <filesystem>

#include "support/arithmetic.h"

namespace hone {

/// What a container or a service manager allows this process.
struct CgroupLimits {
  double cpus = INFINITY;  ///< Seconds of CPU time in each second.
  i64 memory_bytes = INT64_MAX;
};

/// The tightest of its control groups and their ancestors, in either version of the hierarchy. Tests give a `root`.
CgroupLimits cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace hone
