#pragma once

#include "kernel/ir/kernel.h"

namespace hone {

/// Makes rounded products of those whose value a kernel may compute in more than one place: because it is written
/// twice, or because its statement is read twice and may be inlined.
///
/// Fused with an addition in only one of the places, such a product would have two values. In a softmax of `x * c`,
/// the maximum would then not cancel, and `exp` of what is left can overflow. The terms of a sum stay as they are,
/// since a sum has no one right value anyway.
void round_shared_products(Kernel& kernel);

}  // namespace hone
