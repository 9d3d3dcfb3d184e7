#pragma once

#include <string>

#include "kernel/ir/expr.h"

/// The kernel language's operations on single values, as CUDA C++.
namespace hone::cuda {

std::string constant_text(const Node& constant);
std::string cast_text(Type from, Type to, const std::string& value);
/// Any operation after `cast`. `type` is the operands'.
std::string operation_text(Op op, Type type, const std::string& a, const std::string& b = "");

}  // namespace hone::cuda
