#include "kernel/ir/scan.h"
#include "model/onnx/formulas.h"

/// Reductions, scans and softmax.
namespace hone::model {
namespace {

int mean_along(Graph& graph, int id, const std::vector<int>& axes) {
  const Type type = graph[id].type;
  const Type wide = is_float(type) ? type : Type::i64;
  const Expr count = make_cast(wide, make_length(elements_in(permuted(graph[id].lengths(), axes))));
  const int total = reduce_along(graph, Reducer::sum, id, axes, [&](const Expr& x) { return make_cast(wide, x); });
  return apply_to(graph, total, [&](const Expr& sum) {
    return make_cast(type, is_zero(count) && !is_float(type) ? sum : truncated_quotient(sum, count));
  });
}

int without_axes(Operation& op, int id, const std::vector<int>& axes) {
  if (op.integer("keepdims", 1) != 0) return id;
  const auto is_kept = [&](int dim) { return !contains(axes, dim); };
  return op.graph.reshaped(id, permuted(op.lengths(), filtered(numbers_below(op.rank()), is_kept)));
}

using AlongAxes = std::function<int(Graph&, int, const std::vector<int>&)>;

Lowering reduction(const AlongAxes& reduce) {
  return [=](Operation& op) -> Results {
    std::vector<int> axes = Operation::axes(op.list("axes", 1).value_or(Shape()), op.rank());
    if (op.integer("noop_with_empty_axes", 0) == 0 && axes.empty()) axes = axes_from(0, op.rank());
    std::ranges::sort(axes);
    return {without_axes(op, reduce(op.graph, op.input(0), axes), axes)};
  };
}

Lowering reduction(Reducer reducer, const Formula& term = unchanged) {
  return reduction([=](Graph& graph, int id, const std::vector<int>& axes) {
    return reduce_along(graph, reducer, id, axes, term);
  });
}

/// Integers go through `f64`.
Lowering real_reduction(const AlongAxes& reduce) {
  return reduction([=](Graph& graph, int id, const std::vector<int>& axes) {
    const Type type = graph[id].type;
    return graph.converted(reduce(graph, is_float(type) ? id : graph.converted(id, Type::f64), axes), type);
  });
}

Lowering function_of_sum(Op function, const Formula& term) {
  return real_reduction([=](Graph& graph, int id, const std::vector<int>& axes) {
    return apply_to(graph, reduce_along(graph, Reducer::sum, id, axes, term),
                    [&](const Expr& sum) { return applied(function, sum); });
  });
}

int log_sum_exp(Graph& graph, int id, const std::vector<int>& axes) {
  // An infinity minus itself would be a NaN.
  const int shift = apply_to(graph, reduce_along(graph, Reducer::max, id, axes),
                             [](const Expr& top) { return select(is_finite(top), top, 0); });
  const int total = reduce_along(graph, Reducer::sum, shifted_powers(graph, id, shift), axes);
  return combine(graph, {shift, total}, [](Elements x) { return x[0] + applied(Op::log, x[1]); });
}

std::vector<int> softmax_axes(Operation& op) {
  require(is_float(op.type()), "it needs floats");
  const bool along_one = op.state.opset >= 13;
  const int axis = Operation::axis(op.integer("axis", along_one ? -1 : 1), op.rank());
  return along_one ? std::vector{axis} : axes_from(axis, op.rank());
}

Lowering position_of(Reducer extreme) {
  return [=](Operation& op) -> Results {
    const int axis = Operation::axis(op.integer("axis", 0), op.rank());
    const bool last = op.integer("select_last_index", 0) != 0;
    return {without_axes(op, position_of_extreme(op.graph, extreme, op.input(0), axis, last), {axis})};
  };
}

Results cumulative_sum(Operation& op) {
  const Shape given = op.known_integers(1);
  require(given.size() == 1, "it needs one axis");
  const int axis = Operation::axis(given[0], op.rank());
  const i64 gap = op.integer("exclusive", 0) != 0 ? 1 : 0;
  const bool reverse = op.integer("reverse", 0) != 0;
  const auto in_order = [&](Indices at) {
    if (reverse) at[axis] = op.lengths()[axis] - 1 - at[axis];
    return at;
  };
  const auto add = [&](Reducer reducer, const Lengths& shape, const Lengths& reduced, const ReducedTerm& term) {
    return std::bind_front(&Graph::read, &op.graph, op.graph.reduce(reducer, shape, reduced, term));
  };
  const ElementAt sums = scan(add, Reducer::sum, op.lengths(), axis, [&](Indices at) {
    at[axis] = at[axis] - gap;
    return make_guarded({{at[axis]}}, op.graph.read(op.input(0), in_order(at)), make_integer(op.type(), 0));
  });
  return {op.graph.define(op.lengths(), [&](const Indices& at) { return sums(in_order(at)); })};
}

Results hardmax(Operation& op) {
  const std::vector<int> axes = softmax_axes(op);
  const int axis = axes[0];
  const Lengths whole = op.lengths();
  const int rows =
      axes.size() == 1
          ? op.input(0)
          : op.graph.reshaped(op.input(0), joined(part_of(whole, 0, axis), {elements_in(part_of(whole, axis))}));
  const int found = position_of_extreme(op.graph, Reducer::maximum, rows, axis);
  const int marks = op.graph.define(op.graph[rows].lengths(), [&](const Indices& at) {
    return make_cast(op.type(), equal(op.graph.broadcast(found, at), make_index(at[axis])));
  });
  return {op.graph.reshaped(marks, whole)};
}

}  // namespace

Lowerings reduction_operators() {
  return {
      {"ArgMax", position_of(Reducer::maximum)},
      {"ArgMin", position_of(Reducer::minimum)},
      {"CumSum", cumulative_sum},
      {"GlobalAveragePool",
       [](Operation& op) { return Results{mean_along(op.graph, op.input(0), axes_from(2, op.rank()))}; }},
      {"GlobalMaxPool",
       [](Operation& op) {
         return Results{reduce_along(op.graph, Reducer::maximum, op.input(0), axes_from(2, op.rank()))};
       }},
      {"Hardmax", hardmax},
      {"LogSoftmax",
       [](Operation& op) { return Results{log_softmax_along(op.graph, op.input(0), softmax_axes(op))}; }},
      {"ReduceL1", reduction(Reducer::sum, [](const Expr& x) { return applied(Op::abs, x); })},
      {"ReduceL2", function_of_sum(Op::sqrt, squared)},
      {"ReduceLogSum", function_of_sum(Op::log, unchanged)},
      {"ReduceLogSumExp", real_reduction(log_sum_exp)},
      {"ReduceMax", reduction(Reducer::maximum)},
      {"ReduceMean", reduction(mean_along)},
      {"ReduceMin", reduction(Reducer::minimum)},
      {"ReduceProd", reduction(Reducer::prod)},
      {"ReduceSum", reduction(Reducer::sum)},
      {"ReduceSumSquare", reduction(Reducer::sum, squared)},
      {"Softmax", [](Operation& op) { return Results{softmax_along(op.state, op.input(0), softmax_axes(op))}; }},
  };
}

}  // namespace hone::model
