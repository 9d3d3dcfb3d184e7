#pragma once

#include "kernel/ir/kernel.h"

namespace hone {

/// A rough count of scalar operations, loads included.
double work_of(const Kernel& kernel);

/// Cuts each stage's outer loops short, so that about `work` is left. The tensors keep their shapes, so the inner
/// loops stride through memory as before. The result is good for timing only.
Kernel slice_of(Kernel kernel, double work);

/// Likewise, but it cuts only reductions, to about so many terms. On a GPU, those are what one thread has to do.
Kernel with_short_reductions(Kernel kernel, double terms);

}  // namespace hone
