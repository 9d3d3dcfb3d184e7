#include "model/onnx/discrete_steps.h"

namespace hone::model {
namespace {

bool is_discrete(Operation& op, const std::string& type) {
  static const std::set<std::string> always{"ArgMax",
                                            "ArgMin",
                                            "Ceil",
                                            "Equal",
                                            "Floor",
                                            "Greater",
                                            "GreaterOrEqual",
                                            "Less",
                                            "LessOrEqual",
                                            "Mod",
                                            "Round",
                                            "Sign",
                                            "ThresholdedRelu",
                                            "Hardmax",
                                            "Shrink",
                                            "TopK",
                                            "ai.onnx.ml.Binarizer",
                                            "ai.onnx.ml.LinearClassifier"};
  if (type == "Cast") return !is_float(type_of(op.integer("to", 0)));
  if (type == "CastLike") return !is_float(op.type(1));
  return always.contains(type) || (type == "MaxPool" && op.wants(1));
}

}  // namespace

int nudged(Graph& graph, int id) {
  const Lengths shape = graph[id].lengths();
  const Type type = graph[id].type;
  const auto largest = [&](const std::function<Expr(const Expr&)>& size_of) {
    return graph.reduce(Reducer::max, {}, shape, [&](const Indices&, const Indices& over) {
      const Expr x = graph.read(id, over);
      return select(is_finite(x), applied(Op::abs, size_of(x)), 0);
    });
  };
  const int scale = largest([](const Expr& x) { return x; });
  // A tensor of whole numbers alone is a mask or a count, which no rounding has touched.
  const int fraction = largest([](const Expr& x) { return x - applied(Op::round, x); });
  Value input{{.type = type}};
  input.set_lengths(shape);
  const int noise = graph.add(std::move(input));
  graph.inputs.push_back({"nudge", shape, noise});
  return combine(graph, {id, noise, scale, fraction},
                 [](const std::vector<Expr>& x) { return select(is_set(x[3]), x[0] + x[1] * x[2], x[0]); });
}

void nudge_discrete_step(Operation& op, const std::string& type) {
  if (!is_discrete(op, type)) return;
  for (int& id : op.inputs) {
    if (id >= 0 && is_float(op.graph[id].type) && !op.graph[id].is_constant && op.graph[id].formulas.empty())
      id = nudged(op.graph, id);
  }
}

}  // namespace hone::model
