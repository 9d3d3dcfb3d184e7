#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernel/ir/kernel.h"

namespace hone::model {

/// For each port, the bytes of its array in a file from `numpy.savez`, in the port's type and in row-major order.
/// An array goes by the port's name, or else as `arr_N` by its position. Throws InputError.
std::vector<std::optional<std::string>> read_npz(const std::string& path, const std::vector<Tensor>& ports);

/// The values of a model's run-time sizes that the arrays for its inputs have. Throws InputError.
SizeValues sizes_in_npz(const std::string& path, const Kernel& ports);

}  // namespace hone::model
