#pragma once

#include "backend/cuda/program.h"

namespace hone::cuda {

struct Launches {
  std::vector<Call> calls;
  int arguments = 0;
  i64 plan_bytes = 0;
  i64 workspace_bytes = 0;
};

/// C source of the private functions that reach the driver and make the calls, of which the chief is `launch`.
std::string launcher_source(const Launches& launches, const std::string& aligned_image,
                            const std::string& unaligned_image);

/// C source of the exported functions, which launch the kernels of either image through the driver.
std::string host_source(const Kernel& kernel, const LoopTree& tree, const std::string& aligned_image,
                        const std::string& unaligned_image);

}  // namespace hone::cuda
