#pragma once

#include <functional>
#include <string>

#include "kernel/ir/kernel.h"

namespace hone {

struct Names {
  std::function<std::string(VarId)> var;
  std::function<std::string(int)> tensor;
};

/// How the kernel language writes it.
std::string_view spelling_of(Op op);
std::string_view spelling_of(Reducer reducer);

std::string to_text(const Index& index, const Names& names);
std::string to_text(const Expr& expr, const Names& names);

}  // namespace hone
