#include "model/onnx/dimensions.h"

#include <fmt/ranges.h>

#include "support/shell.h"

namespace hone::model {
namespace {

/// Exporters write these for "any size", so two dimensions that share one need not be equal.
bool is_placeholder(const std::string& name) {
  return std::set<std::string>{"", "?", "*", "-1", "None"}.contains(name);
}

}  // namespace

Dimensions::Dimensions(const onnx::GraphProto& graph, const std::map<std::string, i64>& sizes) : sizes_(sizes) {
  for (const onnx::ValueInfoProto& input : graph.input()) {
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      if (!dim.dim_param().empty()) names_.insert(printable(dim.dim_param()));
    }
  }
}

std::optional<i64> Dimensions::size_of(const onnx::ValueInfoProto& input, int position) {
  const auto& dim = input.type().tensor_type().shape().dim(position);
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  const std::string name = printable(dim.dim_param());
  const std::string place = printable(fmt::format("{}_{}", input.name(), position));
  const std::string& offered = is_placeholder(name) ? place : name;
  places_.insert(place);
  offered_.insert(offered);
  // The place is the more particular, unless it happens to be what another dimension is called.
  const bool by_place = sizes_.contains(place) && (name.empty() || !names_.contains(place));
  const auto size = sizes_.find(by_place ? place : name);
  if (size != sizes_.end() && size->second >= 0) return size->second;
  missing_.insert(offered);
  return std::nullopt;
}

void Dimensions::refuse_stray_sizes() const {
  for (const auto& [name, value] : sizes_) {
    require(names_.contains(name) || places_.contains(name), "-D {}: there is no such dimension; {}", name,
            offered_.empty() ? "all its dimensions are fixed"
                             : fmt::format("the dimensions are: {}", fmt::join(offered_, ", ")));
    require(value >= 0, "-D {}: a dimension cannot be {}", name, value);
  }
}

std::vector<std::string> Dimensions::missing_flags() const {
  return mapped(missing_, [](const std::string& name) { return "-D " + shell_word(name + "=N"); });
}

}  // namespace hone::model
