#pragma once

#include "model/onnx/operation.h"

namespace hone::model {

/// A discrete step, such as `ArgMax` or a cast to bytes, can turn the least change of rounding into another result.
/// If the node is one, this adds noise to its float operands. The noise is a new input of the graph, as a share of
/// the operand's largest element.
void nudge_discrete_step(Operation& op, const std::string& type);
/// One value with such noise.
int nudged(Graph& graph, int id);

}  // namespace hone::model
