#pragma once

#include <functional>
#include <string>

#include "kernel/ir/kernel.h"

namespace hone {

struct Names {
  std::function<std::string(VarId)> var;
  std::function<std::string(int)> tensor;
  std::vector<RunTimeSize> sizes = {};
};

/// An operation or a cast as the kernel language writes it, given the texts of its arguments.
std::string application_text(const Node& node, const std::vector<std::string>& args);
std::string to_text(const std::vector<Condition>& conditions, const Names& names);
std::string to_text(const Index& index, const Names& names);
/// With commas between them.
std::string to_text(const Lengths& lengths, const std::vector<RunTimeSize>& sizes);
std::string to_text(const Expr& expr, const Names& names);

}  // namespace hone
