#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "model/graph.h"

namespace hone::model {

/// For what is valid ONNX, but not something that Hone does. Its text completes "Conv ...".
class Unsupported : public InputError {
 public:
  using InputError::InputError;
};

/// All of these throw InputError.
onnx::ModelProto read_model(const std::filesystem::path& path);
/// A `bool` is a `u8` of 0 or 1.
Type type_of(i64 onnx_type);
/// Takes the bytes out of `tensor`. Those of an external one are read when they are needed, from beside `model`.
Value constant_of(onnx::TensorProto& tensor, const std::filesystem::path& model);

/// A name from the file, short and safe to print.
std::string printable(std::string_view name);

}  // namespace hone::model
