#pragma once

#include <vector>

#include "kernel/ir/kernel.h"

namespace hone {

/// From here on, merely to touch every element of a tensor takes a share of a short budget.
constexpr i64 large_tensor_bytes = 128 << 20;

/// How inputs are filled. Integer tensors always take values of both signs, and bytes their whole range.
enum class Pattern : std::uint8_t {
  small_integers,  ///< Sums of their products are exact in any order, so one lost term shows.
  signs,           ///< Only -1 and 1, for products and very long sums.
  wide_integers,   ///< Few ties, so that a maximum depends on every element.
  reals,
  positive_reals,  ///< For kernels that take logarithms or roots of their inputs.
  runs,  ///< Of equal small integers, most of them 0, so that even the longest sum is exact and quick to work out.
};

/// The patterns to try for a kernel, best first.
std::vector<Pattern> patterns_for(const Kernel& kernel, bool real_values);

void fill(const Tensor& tensor, void* elements, Pattern pattern, u64 seed);
/// `data` holds the elements of each argument, by tensor id.
void fill_inputs(const Kernel& kernel, const std::vector<void*>& data, Pattern pattern);

/// Changes the first and last rows: to the least float throughout, as a mask leaves them, to large values, and to
/// hold an infinity or a NaN. Integers get their type's limits.
void add_extremes(const Tensor& tensor, void* elements);

}  // namespace hone
