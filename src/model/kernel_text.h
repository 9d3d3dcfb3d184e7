#pragma once

#include "model/graph.h"

namespace hone::model {

struct KernelText {
  std::string text;
  std::vector<int> arguments;        ///< The graph's values, in the kernel's order.
  std::map<int, i64> displacements;  ///< For the values of which it takes only a window, the bytes before that.
};

/// Writes stages, in order, in the kernel language. The last is the output. Stages that do the same on other values
/// give the same text. Where the output varies, constants are weights, but for tables that are gathered from.
KernelText write_kernel(const Graph& graph, const std::vector<int>& stages, bool in_windows = false);

/// Reads such text back. The user has never seen it, so an InputError names the operators that it stands for.
Kernel parse_written(const Graph& graph, const std::vector<int>& stages, const std::string& text);

}  // namespace hone::model
