#pragma once

#include "kernel/model_spec.h"
#include "model/graph.h"

namespace hone::model {

/// A hash of the model's file, its external data, the shapes of its inputs and the choice of arithmetic.
std::string digest_of(const ModelSpec& model, const Graph& graph);

}  // namespace hone::model
