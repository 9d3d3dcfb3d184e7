#include "model/onnx/formulas.h"

namespace hone::model {

std::vector<int> axes_from(int first, int rank) { return part_of(numbers_below(rank), first); }

int reduce_along(Graph& graph, Reducer reducer, const Lengths& shape, const std::vector<int>& axes,
                 const Graph::Element& term) {
  Lengths kept = shape;
  for (const int axis : axes) kept[axis] = 1;
  if (axes.empty()) return graph.define(kept, term);
  return graph.reduce(reducer, kept, permuted(shape, axes), [&](Indices at, const Indices& over) {
    for (size_t reduced = 0; reduced < axes.size(); ++reduced) at[axes[reduced]] = over[reduced];
    return term(at);
  });
}

int reduce_along(Graph& graph, Reducer reducer, int id, const std::vector<int>& axes, const Formula& term) {
  return reduce_along(graph, reducer, graph[id].lengths(), axes,
                      [&](const Indices& at) { return term(graph.read(id, at)); });
}

int apply_to(Graph& graph, int id, const Formula& formula) {
  return combine(graph, {id}, [&](Elements x) { return formula(x[0]); });
}

int shifted_powers(Graph& graph, int id, int shift) {
  return combine(graph, {id, shift}, [](Elements x) { return applied(Op::exp, x[0] - x[1]); });
}

int position_of_extreme(Graph& graph, Reducer extreme, int id, int axis, bool last) {
  const Lengths shape = graph[id].lengths();
  const int best = reduce_along(graph, extreme, id, {axis});
  return reduce_along(graph, last ? Reducer::max : Reducer::min, shape, {axis}, [&](const Indices& at) {
    return select(is_the_extreme(graph.read(id, at), graph.broadcast(best, at)), make_index(at[axis]),
                  make_index(last ? 0 : shape[axis] - 1));
  });
}

int softmax_along(ImportState& state, int id, const std::vector<int>& axes) {
  Graph& graph = state.graph;
  // A NaN reaches the whole row through the sum, so the cheaper maximum will do.
  const int powers = shifted_powers(graph, id, reduce_along(graph, Reducer::max, id, axes));
  const int scale =
      apply_to(graph, reduce_along(graph, Reducer::sum, powers, axes), [](const Expr& x) { return 1 / x; });
  const int result = combine(graph, {powers, scale}, [](Elements x) { return x[0] * x[1]; });
  if (axes == std::vector{graph[id].rank() - 1}) state.softmaxes[result] = {powers, scale};
  return result;
}

/// The largest element's exponential, which is 1, stays out of the sum. Where that element dominates, adding the
/// others to 1 would round them away.
int log_softmax_along(Graph& graph, int id, const std::vector<int>& axes) {
  const int top = reduce_along(graph, Reducer::max, id, axes);
  const int below = combine(graph, {id, top}, [](Elements x) { return x[0] - x[1]; });
  const int smaller = reduce_along(graph, Reducer::sum, below, axes,
                                   [](const Expr& x) { return select(equal(x, 0), 0, applied(Op::exp, x)); });
  const int ties =
      reduce_along(graph, Reducer::sum, below, axes, [](const Expr& x) { return make_cast(x->type, equal(x, 0)); });
  const int logarithm = combine(graph, {smaller, ties}, [](Elements x) { return log_one_plus(x[0] + (x[1] - 1)); });
  return combine(graph, {below, logarithm}, [](Elements x) { return x[0] - x[1]; });
}

Expr position_in(const Index& length, const Expr& given) {
  require(!is_float(given->type), "its indices are not integers");
  const Expr wide = make_cast(Type::i64, given);
  if (wide->kind == Node::Kind::constant)
    return make_length(wide->integer < 0 ? length + wide->integer : wide->integer);
  return select(less(wide, 0), wide + make_length(length), wide);
}

}  // namespace hone::model
