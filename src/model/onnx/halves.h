#pragma once

#include <map>
#include <string>

#include "model/onnx/operation.h"

namespace hone::model {

/// Carries out a chain of operators on 16-bit floats in `f32`, as ONNX Runtime does. A value is rounded only where
/// the model asks for it with a `Cast`, or gives it out.
class HalfChains {
 public:
  explicit HalfChains(bool on_gpu) : on_gpu_(on_gpu) {}

  /// Widens the node's operands if it computes, or if some of them are wide already.
  void widen(Operation& op, const onnx::NodeProto& node) const;
  /// Notes which of its results stand for halves.
  void note_results(const Operation& op, const onnx::NodeProto& node, const std::vector<int>& results);
  /// For a value that goes by a second name.
  void rename(const std::string& from, const std::string& to);
  /// The value in the type that the file gives it.
  int as_declared(Graph& graph, const std::string& name, int id) const;

 private:
  bool on_gpu_;
  std::map<std::string, Type> declared_;  ///< Of the values that are held as `f32`.
};

}  // namespace hone::model
