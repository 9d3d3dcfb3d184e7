#include "model/onnx/operation.h"

/// Reductions, and the normalisations that are made of them.
namespace hone::model {
namespace {

using Elements = const std::vector<Expr>&;
using Formula = std::function<Expr(const Expr&)>;

Expr unchanged(const Expr& x) { return x; }
Expr squared(const Expr& x) { return x * x; }

std::vector<int> axes_from(int first, int rank) { return part_of(numbers_below(rank), first); }

/// The result keeps the reduced dimensions, with one element each, so that it broadcasts back.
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

int reduce_along(Graph& graph, Reducer reducer, int id, const std::vector<int>& axes,
                 const Formula& term = unchanged) {
  return reduce_along(graph, reducer, graph[id].lengths(), axes,
                      [&](const Indices& at) { return term(graph.read(id, at)); });
}

int apply_to(Graph& graph, int id, const Formula& formula) {
  return combine(graph, {id}, [&](Elements x) { return formula(x[0]); });
}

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

int shifted_powers(Graph& graph, int id, int shift) {
  return combine(graph, {id, shift}, [](Elements x) { return applied(Op::exp, x[0] - x[1]); });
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

Results softmax(Operation& op) {
  const std::vector<int> axes = softmax_axes(op);
  // A NaN reaches the whole row through the sum, so the cheaper maximum will do.
  const int powers = shifted_powers(op.graph, op.input(0), reduce_along(op.graph, Reducer::max, op.input(0), axes));
  const int total = reduce_along(op.graph, Reducer::sum, powers, axes);
  const int scale = apply_to(op.graph, total, [](const Expr& x) { return 1 / x; });
  return {combine(op.graph, {powers, scale}, [](Elements x) { return x[0] * x[1]; })};
}

/// The largest element's exponential, which is 1, stays out of the sum. Where that element dominates, adding the
/// others to 1 would round them away.
Results log_softmax(Operation& op) {
  Graph& graph = op.graph;
  const std::vector<int> axes = softmax_axes(op);
  const int top = reduce_along(graph, Reducer::max, op.input(0), axes);
  const int below = combine(graph, {op.input(0), top}, [](Elements x) { return x[0] - x[1]; });
  const int smaller = reduce_along(graph, Reducer::sum, below, axes,
                                   [](const Expr& x) { return select(equal(x, 0), 0, applied(Op::exp, x)); });
  const int ties =
      reduce_along(graph, Reducer::sum, below, axes, [](const Expr& x) { return make_cast(x->type, equal(x, 0)); });
  const int logarithm = combine(graph, {smaller, ties}, [](Elements x) { return log_one_plus(x[0] + (x[1] - 1)); });
  return {combine(graph, {below, logarithm}, [](Elements x) { return x[0] - x[1]; })};
}

Lowering position_of(Reducer extreme) {
  return [=](Operation& op) -> Results {
    const int axis = Operation::axis(op.integer("axis", 0), op.rank());
    const bool last = op.integer("select_last_index", 0) != 0;
    const int best = reduce_along(op.graph, extreme, op.input(0), {axis});
    const int found =
        reduce_along(op.graph, last ? Reducer::max : Reducer::min, op.lengths(), {axis}, [&](const Indices& at) {
          return select(is_the_extreme(op.graph.read(op.input(0), at), op.graph.broadcast(best, at)),
                        make_index(at[axis]), make_index(last ? 0 : op.lengths()[axis] - 1));
        });
    return {without_axes(op, found, {axis})};
  };
}

Results cumulative_sum(Operation& op) {
  const Shape given = op.known_integers(1);
  require(given.size() == 1, "it needs one axis");
  const int axis = Operation::axis(given[0], op.rank());
  const i64 gap = op.integer("exclusive", 0) != 0 ? 1 : 0;
  const i64 direction = op.integer("reverse", 0) != 0 ? -1 : 1;
  return {op.graph.reduce(Reducer::sum, op.lengths(), {op.lengths()[axis]}, [&](Indices at, const Indices& over) {
    const Condition is_before{(std::exchange(at[axis], over[0]) - over[0]) * direction - gap};
    return make_guarded({is_before}, op.graph.read(op.input(0), at), make_integer(op.type(), 0));
  })};
}

/// The result with no scale or bias yet, the means, and the reciprocals of the deviations.
Results normalize(Operation& op, int id, int first_axis) {
  require(is_float(op.type()), "it needs floats");
  op.attribute("stash_type");
  const double epsilon = op.real("epsilon", 1e-5);
  const std::vector<int> axes = axes_from(first_axis, op.graph[id].rank());
  const Lengths shape = op.graph[id].lengths();
  const Expr count = make_cast(op.graph[id].type, make_length(elements_in(part_of(shape, first_axis))));
  // The sum is of the distances from the first element, so that a row of equal values has just that mean, however
  // large they are.
  const auto first = [&](const Indices& at) {
    return op.graph.read(id, joined(part_of(at, 0, first_axis), Indices(axes.size())));
  };
  const int total = reduce_along(op.graph, Reducer::sum, shape, axes,
                                 [&](const Indices& at) { return op.graph.read(id, at) - first(at); });
  const int mean = op.graph.define(op.graph[total].lengths(),
                                   [&](const Indices& at) { return op.graph.read(total, at) / count + first(at); });
  const auto centred = [&](const Indices& at) { return op.graph.read(id, at) - op.graph.broadcast(mean, at); };
  const int spread =
      reduce_along(op.graph, Reducer::sum, shape, axes, [&](const Indices& at) { return squared(centred(at)); });

  const int scale =
      apply_to(op.graph, spread, [&](const Expr& x) { return 1 / applied(Op::sqrt, x / count + epsilon); });
  return {op.graph.define(shape, [&](const Indices& at) { return centred(at) * op.graph.broadcast(scale, at); }),
          mean, scale};
}

int scale_and_shift(Graph& graph, int id, int scale, int shift) {
  return combine(graph, {id, scale, shift},
                 [](Elements x) { return x[0] * make_cast(x[0]->type, x[1]) + make_cast(x[0]->type, x[2]); });
}

/// Shapes a list so that it broadcasts along the second axis of a tensor.
int by_channel(Graph& graph, int list, int id) {
  require(graph[id].rank() >= 2, "its input has no channels");
  return graph.reshaped(list, joined({graph[id].lengths()[1]}, Lengths(graph[id].rank() - 2, 1)));
}

int scale_channels(Graph& graph, int id, int scale, int shift) {
  return scale_and_shift(graph, id, by_channel(graph, scale, id), by_channel(graph, shift, id));
}

Results layer_normalization(Operation& op) {
  Results results = normalize(op, op.input(0), Operation::axis(op.integer("axis", -1), op.rank()));
  results[0] = op.has(2) ? scale_and_shift(op.graph, results[0], op.input(1), op.input(2))
                         : combine(op.graph, {results[0], op.input(1)}, [](Elements x) { return x[0] * x[1]; });
  return results;
}

Results instance_normalization(Operation& op) {
  return {scale_channels(op.graph, normalize(op, op.input(0), 2)[0], op.input(1), op.input(2))};
}

Results group_normalization(Operation& op) {
  const i64 groups = op.integer("num_groups", 0);
  require(op.rank() >= 2 && groups > 0, "it needs channels and groups");
  const Lengths grouped = joined({op.lengths()[0], groups, op.lengths()[1] / groups}, part_of(op.lengths(), 2));
  const int normal = normalize(op, op.graph.reshaped(op.input(0), grouped), 2)[0];
  // Before opset 21, each group has one scale.
  if (op.shape(1) == Shape{groups})
    return {op.graph.reshaped(scale_channels(op.graph, normal, op.input(1), op.input(2)), op.lengths())};
  return {scale_channels(op.graph, op.graph.reshaped(normal, op.lengths()), op.input(1), op.input(2))};
}

Results batch_normalization(Operation& op) {
  op.attribute("momentum");
  if (op.integer("training_mode", 0) != 0) throw Unsupported("in training mode");
  if (op.integer("spatial", 1) != 1) throw Unsupported("with spatial=0");
  const double epsilon = op.real("epsilon", 1e-5);
  const auto parameter = [&](int input) { return op.graph.converted(op.input(input), op.type()); };
  const int scale = combine(op.graph, {parameter(1), parameter(4)},
                            [&](Elements x) { return x[0] / applied(Op::sqrt, x[1] + epsilon); });
  const int shift =
      combine(op.graph, {parameter(2), parameter(3), scale}, [](Elements x) { return x[0] - x[1] * x[2]; });
  // This checks the shapes even where it is not used.
  const int scaled = scale_channels(op.graph, op.input(0), scale, shift);
  const auto convolution = op.state.rescaled.find(op.input(0));
  const bool folds = op.state.folds && convolution != op.state.rescaled.end() && op.is_only_reader(0) &&
                     op.graph[shift].is_constant && op.graph[shift].rank() == 1;
  return {folds ? convolution->second(scale, shift) : scaled};
}

}  // namespace

Lowerings reduction_operators() {
  return {
      {"ArgMax", position_of(Reducer::maximum)},
      {"ArgMin", position_of(Reducer::minimum)},
      {"BatchNormalization", batch_normalization},
      {"CumSum", cumulative_sum},
      {"GlobalAveragePool",
       [](Operation& op) { return Results{mean_along(op.graph, op.input(0), axes_from(2, op.rank()))}; }},
      {"GlobalMaxPool",
       [](Operation& op) {
         return Results{reduce_along(op.graph, Reducer::maximum, op.input(0), axes_from(2, op.rank()))};
       }},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LayerNormalization", layer_normalization},
      {"LogSoftmax", log_softmax},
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
      {"Softmax", softmax},
  };
}

}  // namespace hone::model
