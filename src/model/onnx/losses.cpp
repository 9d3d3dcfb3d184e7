#include "model/onnx/formulas.h"

/// Losses, with which a model can score given labels.
namespace hone::model {
namespace {

int negative_log_likelihood(Operation& op, int logarithms) {
  Graph& graph = op.graph;
  const Lengths shape = op.lengths(1);
  require(op.rank() >= 2 && is_float(op.type()) &&
              same_lengths(shape, joined({op.lengths()[0]}, part_of(op.lengths(), 2))) &&
              (!op.has(2) || same_lengths(op.lengths(2), {op.lengths()[1]})),
          "its labels or weights do not fit its scores");
  const auto label = [&](const Indices& at) { return make_cast(Type::i64, graph.read(op.input(1), at)); };
  const auto unless_ignored = [&](const Indices& at, const Expr& value) {
    if (!op.attribute("ignore_index")) return value;
    return select(equal(label(at), make_integer(Type::i64, op.integer("ignore_index", 0))), 0, value);
  };
  const auto weight = [&](const Indices& at) {
    return op.has(2) ? graph.gathered(op.input(2), {label(at)}) : make_integer(op.type(), 1);
  };
  const auto loss = [&](const Indices& at) {
    return unless_ignored(
        at, applied(Op::negate, graph.gathered(logarithms, joined({at[0], 0}, part_of(at, 1)), 1, label(at))) *
                weight(at));
  };
  const std::string reduction = op.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return graph.define(shape, loss);
  const auto total_of = [&](const Graph::Element& term) {
    return graph.reduce(Reducer::sum, {}, shape, [&](const Indices&, const Indices& over) { return term(over); });
  };
  if (reduction == "sum") return total_of(loss);
  return combine(graph,
                 {total_of(loss), total_of([&](const Indices& at) { return unless_ignored(at, weight(at)); })},
                 [](Elements x) { return x[0] / x[1]; });
}

Results cross_entropy(Operation& op) {
  require(is_float(op.type()), "it needs floats");
  const int logarithms = log_softmax_along(op.graph, op.input(0), {Operation::axis(1, op.rank())});
  return {negative_log_likelihood(op, logarithms), logarithms};
}

}  // namespace

Lowerings loss_operators() {
  return {{"NegativeLogLikelihoodLoss",
           [](Operation& op) { return Results{negative_log_likelihood(op, op.input(0))}; }},
          {"SoftmaxCrossEntropyLoss", cross_entropy}};
}

}  // namespace hone::model
