#include "model/onnx/halves.h"

#include <set>

namespace hone::model {
namespace {

bool only_moves(const std::string& type) {
  static const Lowerings shapes = shape_operators();
  static const Lowerings indexing = indexing_operators();
  return shapes.contains(type) || indexing.contains(type) || type == "Identity" || type == "Dropout" ||
         type == "Where" || type == "If";
}

bool is_product(const std::string& type) {
  return std::set<std::string>{"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"}.contains(type);
}

}  // namespace

void HalfChains::widen(Operation& op, const onnx::NodeProto& node) const {
  const std::string& type = node.op_type();
  if (type == "Cast") return;
  const auto is_wide = [&](const std::string& name) { return declared_.contains(name); };
  if (type == "CastLike") {
    if (op.has(1) && is_wide(node.input(1))) op.half = declared_.at(node.input(1));
    return;
  }
  if (only_moves(type) && std::ranges::none_of(node.input(), is_wide)) return;
  // This operand says what type the result has. Those before it are conditions, indices or codes.
  static const std::map<std::string, int> later{{"DequantizeLinear", 1},
                                                {"EmbedLayerNormalization", 2},
                                                {"GatherBlockQuantized", 2},
                                                {"MatMulIntegerToFloat", 2},
                                                {"OneHot", 2},
                                                {"Where", 1}};
  const int leading = later.contains(type) ? later.at(type) : 0;
  for (int at = 0; at < count_of(op.inputs); ++at) {
    if (!op.has(at)) continue;
    const Type declared = is_wide(node.input(at)) ? declared_.at(node.input(at)) : op.type(at);
    if (!is_half(declared)) continue;
    if (at == leading) op.half = declared;
    // Tensor cores and a CPU's dot products take only narrow operands.
    if (is_product(type) && (on_gpu_ || declared == Type::bf16))
      op.inputs[at] = op.graph.converted(op.inputs[at], declared);
    op.inputs[at] = op.graph.converted(op.inputs[at], Type::f32);
  }
}

void HalfChains::note_results(const Operation& op, const onnx::NodeProto& node, const std::vector<int>& results) {
  // A norm's further results are its statistics, which are `f32` in the file too.
  const int count = std::min(node.op_type() == "LayerNormalization" ? 1 : node.output_size(), count_of(results));
  for (int at = 0; at < count && op.half; ++at) {
    if (op.wants(at) && op.graph[results[at]].type == Type::f32) declared_[node.output(at)] = *op.half;
  }
}

void HalfChains::rename(const std::string& from, const std::string& to) {
  if (declared_.contains(from)) declared_[to] = declared_.at(from);
}

int HalfChains::as_declared(Graph& graph, const std::string& name, int id) const {
  return declared_.contains(name) ? graph.converted(id, declared_.at(name)) : id;
}

}  // namespace hone::model
