#pragma once

#include <set>

#include "kernel/ir/sizes.h"
#include "model/onnx/file.h"

namespace hone::model {

/// Gives the symbolic dimensions of a model's inputs the sizes that the user has set. Each can be set by its name,
/// or by its place, as INPUT_POSITION. One whose name is a formula of others, such as "past + 1", need not be set.
class Dimensions {
 public:
  /// `run_time_sizes` gains each size with a range when it is first used.
  Dimensions(const onnx::GraphProto& graph, const std::map<std::string, i64>& sizes, const SizeRanges& ranges,
             std::vector<RunTimeSize>& run_time_sizes);

  /// Empty if it has not been set.
  std::optional<Index> length_of(const onnx::ValueInfoProto& input, int position);
  /// The same for a dimension that may stay unset.
  std::optional<Index> length_if_set(const onnx::ValueInfoProto& input, int position);
  /// Once all have been asked for. Throws InputError for a size that none of them can take.
  void refuse_stray_sizes() const;
  /// The flags that would set the rest, as they are typed in a shell.
  std::vector<std::string> missing_flags() const;

 private:
  bool is_set(const std::string& name) const { return sizes_.contains(name) || ranges_.contains(name); }
  Index value_of(const std::string& name);
  std::optional<Index> value_of_formula(std::string formula);

  const std::map<std::string, i64>& sizes_;
  const SizeRanges& ranges_;
  std::vector<RunTimeSize>& run_time_sizes_;
  std::map<std::string, Index> variables_;  ///< Of those, by the names that the user has given.
  std::set<std::string> names_;
  std::set<std::string> places_;
  std::set<std::string> offered_;  ///< For each dimension, the better of its name and its place.
  std::set<std::string> missing_;
};

}  // namespace hone::model
