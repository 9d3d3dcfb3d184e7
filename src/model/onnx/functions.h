#pragma once

#include <onnx/onnx_pb.h>

namespace hone::model {

/// Replaces each call of one of the model's own functions by that function's nodes. Throws InputError.
void inline_functions(onnx::ModelProto& model);

}  // namespace hone::model
