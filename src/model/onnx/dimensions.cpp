#include "model/onnx/dimensions.h"

#include <fmt/ranges.h>

#include "kernel/anchors.h"
#include "kernel/language/expression_parser.h"
#include "support/shell.h"

namespace hone::model {
namespace {

/// Exporters write these for "any size", so two dimensions that share one need not be equal.
bool is_placeholder(const std::string& name) {
  return std::set<std::string>{"", "?", "*", "-1", "None"}.contains(name);
}

}  // namespace

Dimensions::Dimensions(const onnx::GraphProto& graph, const std::map<std::string, i64>& sizes,
                       const SizeRanges& ranges, std::vector<RunTimeSize>& run_time_sizes)
    : sizes_(sizes), ranges_(ranges), run_time_sizes_(run_time_sizes) {
  for (const onnx::ValueInfoProto& input : graph.input()) {
    for (const auto& dim : input.type().tensor_type().shape().dim()) {
      if (!dim.dim_param().empty()) names_.insert(printable(dim.dim_param()));
    }
  }
}

Index Dimensions::value_of(const std::string& name) {
  if (!ranges_.contains(name)) return sizes_.at(name);
  if (variables_.contains(name)) return variables_.at(name);
  const auto [low, high] = ranges_.at(name);
  require(low >= 1 && low <= high && high <= limits::index_magnitude,
          "-D {}: a range rises from at least 1 to at most 2^40, but this is {}..{}", name, low, high);
  require(count_of(run_time_sizes_) < limits::run_time_sizes, "more than {} dimensions have a range",
          limits::run_time_sizes);
  std::string identifier = size_identifier(name);
  while (std::ranges::count(run_time_sizes_, identifier, &RunTimeSize::name) > 0) identifier += '_';
  run_time_sizes_.push_back({identifier, {low, high}});
  return variables_[name] = size_variable(count_of(run_time_sizes_) - 1, {low, high});
}

/// The kernel language reads such formulas, once Python's `//` is its `/`.
std::optional<Index> Dimensions::value_of_formula(std::string formula) {
  for (size_t at = 0; (at = formula.find("//", at)) != std::string::npos;) formula.erase(at, 1);
  try {
    lang::Scope scope;
    for (const lang::Token& token : lang::tokenize(formula)) {
      const std::string name(token.text);
      if (token.kind != lang::Token::Kind::name || !is_set(name)) continue;
      scope.sizes[name] = value_of(name);
      names_.insert(name);
    }
    lang::TokenStream tokens(formula);
    Index length = lang::to_length(lang::ExpressionParser(tokens, scope).arithmetic());
    if (!scope.sizes.empty() && tokens.peek().kind == lang::Token::Kind::end_of_line) return length;
  } catch (const lang::SyntaxError&) {
    return std::nullopt;  // It is just a name, which the user can set.
  }
  return std::nullopt;
}

std::optional<Index> Dimensions::length_of(const onnx::ValueInfoProto& input, int position) {
  const auto& dim = input.type().tensor_type().shape().dim(position);
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  const std::string name = printable(dim.dim_param());
  const std::string place = printable(fmt::format("{}_{}", input.name(), position));
  const std::string& offered = is_placeholder(name) ? place : name;
  places_.insert(place);
  offered_.insert(offered);
  // The place is the more particular, unless it happens to be what another dimension is called.
  const bool by_place = is_set(place) && (name.empty() || !names_.contains(place));
  const std::string& chosen = by_place ? place : name;
  std::optional<Index> length = is_set(chosen) ? value_of(chosen) : value_of_formula(name);
  if (length && extent_of(*length) >= 0) return length;
  missing_.insert(offered);
  return std::nullopt;
}

std::optional<Index> Dimensions::length_if_set(const onnx::ValueInfoProto& input, int position) {
  const std::set<std::string> before = missing_;
  std::optional<Index> length = length_of(input, position);
  missing_ = before;
  return length;
}

void Dimensions::refuse_stray_sizes() const {
  std::map<std::string, i64> all = sizes_;
  for (const auto& [name, range] : ranges_) all[name] = range.first;
  for (const auto& [name, value] : all) {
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
