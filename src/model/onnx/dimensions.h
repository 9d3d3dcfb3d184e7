#pragma once

#include <set>

#include "model/onnx/file.h"

namespace hone::model {

/// Gives the symbolic dimensions of a model's inputs the sizes that the user has set. Each can be set by its name,
/// or by its place, as INPUT_POSITION.
class Dimensions {
 public:
  Dimensions(const onnx::GraphProto& graph, const std::map<std::string, i64>& sizes);

  /// Empty if it has not been set.
  std::optional<i64> size_of(const onnx::ValueInfoProto& input, int position);
  /// Once all have been asked for. Throws InputError for a size that none of them can take.
  void refuse_stray_sizes() const;
  /// The flags that would set the rest, as they are typed in a shell.
  std::vector<std::string> missing_flags() const;

 private:
  const std::map<std::string, i64>& sizes_;
  std::set<std::string> names_;
  std::set<std::string> places_;
  std::set<std::string> offered_;  ///< For each dimension, the better of its name and its place.
  std::set<std::string> missing_;
};

}  // namespace hone::model
