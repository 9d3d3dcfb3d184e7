#pragma once

#include "schedule/loop_tree.h"

namespace hone::cuda {

/// C source of the exported functions, which launch the kernels of either image through the driver.
std::string host_source(const Kernel& kernel, const LoopTree& tree, const std::string& aligned_image,
                        const std::string& unaligned_image);

}  // namespace hone::cuda
