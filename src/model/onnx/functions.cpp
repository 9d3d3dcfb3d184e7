#include "model/onnx/functions.h"

#include <google/protobuf/unknown_field_set.h>

#include "model/onnx/file.h"

namespace hone::model {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// Functions that each call the next one twice would otherwise fill any memory.
constexpr i64 most_inlined_nodes = 1'000'000;
constexpr i64 most_inlined_bytes = i64{2} << 30;
constexpr int deepest_call = 100;
// These fields are newer than the oldest ONNX library that Hone builds with, so they are read by their numbers.
constexpr int function_defaults_field = 11;
constexpr int function_overload_field = 13;
constexpr int node_overload_field = 8;

std::vector<std::string> texts_of_field(const google::protobuf::MessageLite& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message.SerializeAsString());
  std::vector<std::string> texts;
  for (int at = 0; at < fields.field_count(); ++at) {
    const google::protobuf::UnknownField& field = fields.field(at);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      texts.emplace_back(field.length_delimited());
  }
  return texts;
}

/// What the names and attributes in a function's body stand for in one call.
class Call {
 public:
  Call(const onnx::FunctionProto& function, const onnx::NodeProto& node, i64 number)
      : prefix_(fmt::format("{}#{}/", node.name().empty() ? node.op_type() : node.name(), number)) {
    for (int at = 0; at < function.input_size(); ++at)
      names_[function.input(at)] = at < node.input_size() ? node.input(at) : "";
    for (int at = 0; at < std::min(function.output_size(), node.output_size()); ++at) {
      if (!node.output(at).empty()) names_.try_emplace(function.output(at), node.output(at));
    }
    for (const std::string& bytes : texts_of_field(function, function_defaults_field)) {
      if (onnx::AttributeProto given; given.ParseFromString(bytes)) attributes_[given.name()] = given;
    }
    for (const onnx::AttributeProto& given : node.attribute()) attributes_[given.name()] = given;
  }

  void bind(Nodes& nodes) const {
    for (onnx::NodeProto& node : nodes) {
      if (!node.name().empty()) node.set_name(prefix_ + node.name());
      for (auto* names : {node.mutable_input(), node.mutable_output()}) {
        for (std::string& name : *names) name = actual(name);
      }
      for (onnx::AttributeProto& attribute : std::exchange(*node.mutable_attribute(), {})) {
        if (attribute.ref_attr_name().empty()) {
          if (attribute.has_g()) bind(*attribute.mutable_g());
          *node.add_attribute() = std::move(attribute);
        } else if (const auto given = attributes_.find(attribute.ref_attr_name()); given != attributes_.end()) {
          (*node.add_attribute() = given->second).set_name(attribute.name());
        }
      }
    }
  }

 private:
  std::string actual(const std::string& name) const {
    return names_.contains(name) ? names_.at(name) : name.empty() ? name : prefix_ + name;
  }

  void bind(onnx::GraphProto& branch) const {
    for (onnx::TensorProto& tensor : *branch.mutable_initializer()) tensor.set_name(actual(tensor.name()));
    for (onnx::ValueInfoProto& output : *branch.mutable_output()) output.set_name(actual(output.name()));
    bind(*branch.mutable_node());
  }

  std::string prefix_;
  std::map<std::string, std::string> names_;
  std::map<std::string, onnx::AttributeProto> attributes_;
};

class Inliner {
 public:
  explicit Inliner(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& function : model.functions())
      functions_[{function.domain(), function.name()}].emplace_back(overload_of(function, function_overload_field),
                                                                    &function);
  }

  void expand(Nodes& nodes, int depth) {
    require(depth <= deepest_call, "its functions call each other more than {} levels deep", deepest_call);
    for (onnx::NodeProto& node : std::exchange(nodes, {})) {
      const onnx::FunctionProto* function = function_of(node);
      if (!function) {
        for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
          if (attribute.has_g()) expand(*attribute.mutable_g()->mutable_node(), depth + 1);
        }
        *nodes.Add() = std::move(node);
        continue;
      }
      nodes_ += function->node_size() + 1;
      bytes_ += static_cast<i64>(function->ByteSizeLong() + node.ByteSizeLong() * function->node_size());
      require(nodes_ <= most_inlined_nodes && bytes_ <= most_inlined_bytes,
              "its functions expand to more than {} nodes or {} GiB", most_inlined_nodes, most_inlined_bytes >> 30);
      Nodes body = function->node();
      Call(*function, node, ++calls_).bind(body);
      expand(body, depth + 1);
      for (onnx::NodeProto& each : body) *nodes.Add() = std::move(each);
    }
  }

 private:
  static std::string overload_of(const google::protobuf::MessageLite& message, int field) {
    const std::vector<std::string> texts = texts_of_field(message, field);
    return texts.empty() ? "" : texts.back();
  }

  const onnx::FunctionProto* function_of(const onnx::NodeProto& node) const {
    const auto found = functions_.find({node.domain(), node.op_type()});
    if (found == functions_.end()) return nullptr;
    const std::string wanted = overload_of(node, node_overload_field);
    for (const auto& [overload, function] : found->second) {
      if (overload == wanted) return function;
    }
    return nullptr;
  }

  /// By their domains and names, each with its overload.
  std::map<std::pair<std::string, std::string>, std::vector<std::pair<std::string, const onnx::FunctionProto*>>>
      functions_;
  i64 calls_ = 0;
  i64 nodes_ = 0;
  i64 bytes_ = 0;
};

}  // namespace

void inline_functions(onnx::ModelProto& model) {
  if (model.functions_size() > 0) Inliner(model).expand(*model.mutable_graph()->mutable_node(), 0);
}

}  // namespace hone::model
