#include "model/onnx/formulas.h"

/// Normalisations.
namespace hone::model {
namespace {

/// The default of ONNX Runtime's fused norms.
constexpr double fused_epsilon = 1e-12;

/// The result with no scale or bias yet, the means, and the reciprocals of the deviations.
Results normalize(Operation& op, int id, int first_axis, double usual_epsilon = 1e-5) {
  require(is_float(op.graph[id].type), "it needs floats");
  op.attribute("stash_type");
  const double epsilon = op.real("epsilon", usual_epsilon);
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

Expr count_along(const Graph& graph, int id, const std::vector<int>& axes) {
  require(is_float(graph[id].type), "it needs floats");
  return make_cast(graph[id].type, make_length(elements_in(permuted(graph[id].lengths(), axes))));
}

int times(Graph& graph, int id, int factor) {
  return combine(graph, {id, factor}, [](Elements x) { return x[0] * make_cast(x[0]->type, x[1]); });
}

int plus(Graph& graph, int id, int term) {
  return combine(graph, {id, term}, [](Elements x) { return x[0] + x[1]; });
}

int divided_by_rms(Operation& op, int id, int first_axis, double usual_epsilon) {
  op.attribute("stash_type");
  const double epsilon = op.real("epsilon", usual_epsilon);
  const std::vector<int> axes = axes_from(first_axis, op.graph[id].rank());
  const Expr count = count_along(op.graph, id, axes);
  return times(op.graph, id,
               apply_to(op.graph, reduce_along(op.graph, Reducer::sum, id, axes, squared),
                        [&](const Expr& sum) { return 1 / applied(Op::sqrt, sum / count + epsilon); }));
}

Results rms_normalization(Operation& op) {
  return {times(op.graph, divided_by_rms(op, op.input(0), Operation::axis(op.integer("axis", -1), op.rank()), 1e-5),
                op.input(1))};
}

Results lp_normalization(Operation& op) {
  const i64 power = op.integer("p", 2);
  require(is_float(op.type()) && (power == 1 || power == 2), "it needs floats, and a p of 1 or 2");
  const int total =
      reduce_along(op.graph, Reducer::sum, op.input(0), {Operation::axis(op.integer("axis", -1), op.rank())},
                   [&](const Expr& x) { return power == 1 ? applied(Op::abs, x) : squared(x); });
  const int norm = apply_to(op.graph, total, [&](const Expr& x) { return power == 1 ? x : applied(Op::sqrt, x); });
  return {
      combine(op.graph, {op.input(0), norm}, [](Elements x) { return select(equal(x[1], 0), 0, x[0] / x[1]); })};
}

Results mean_variance_normalization(Operation& op) {
  const double epsilon = op.real("epsilon", 1e-9);
  Graph& graph = op.graph;
  std::vector<int> axes = Operation::axes(op.integers("axes", {0, 2, 3}), op.rank());
  if (axes.empty()) axes = axes_from(0, op.rank());
  const Expr count = count_along(graph, op.input(0), axes);
  const int centred = combine(graph, {op.input(0), reduce_along(graph, Reducer::sum, op.input(0), axes)},
                              [&](Elements x) { return x[0] - x[1] / count; });
  const int deviation = apply_to(graph, reduce_along(graph, Reducer::sum, centred, axes, squared),
                                 [&](const Expr& x) { return applied(Op::sqrt, x / count) + epsilon; });
  return {combine(graph, {centred, deviation}, [](Elements x) { return x[0] / x[1]; })};
}

Results local_response_normalization(Operation& op) {
  const i64 size = op.integer("size", 0);
  require(is_float(op.type()) && op.rank() >= 2 && size > 0, "it needs floats, channels and a positive size");
  const int total = op.graph.reduce(Reducer::sum, op.lengths(), {size}, [&](Indices at, const Indices& over) {
    at[1] = at[1] + over[0] - (size - 1) / 2;
    return squared(op.graph.padded(op.input(0), at, make_integer(op.type(), 0)));
  });
  const double factor = op.real("alpha", 1e-4) / static_cast<double>(size);
  const double bias = op.real("bias", 1);
  const double power = op.real("beta", 0.75);
  return {combine(op.graph, {op.input(0), total}, [&](Elements x) {
    return x[0] * applied(Op::exp, -power * applied(Op::log, bias + factor * x[1]));
  })};
}

/// The outputs in between are statistics for training.
Lowering skip_normalization(bool is_rms) {
  return [=](Operation& op) -> Results {
    if (op.wants(1) || op.wants(2)) throw Unsupported("with its statistics");
    const int bias = is_rms ? 3 : 4;
    const int sum =
        plus(op.graph, op.has(bias) ? plus(op.graph, op.input(0), op.input(bias)) : op.input(0), op.input(1));
    const int last = Operation::axis(-1, op.rank());
    const int scaled =
        times(op.graph,
              is_rms ? divided_by_rms(op, sum, last, fused_epsilon) : normalize(op, sum, last, fused_epsilon)[0],
              op.input(2));
    return {!is_rms && op.has(3) ? plus(op.graph, scaled, op.input(3)) : scaled, -1, -1, sum};
  };
}

/// Gives the result, the number of tokens that each row of the mask keeps, and the sum of the embeddings.
Results embed_layer_normalization(Operation& op) {
  Graph& graph = op.graph;
  op.attribute("mask_index_type");
  require(op.rank() == 2 && op.rank(2) == 2 && op.rank(3) == 2 && (!op.has(4) || op.rank(4) == 2),
          "its tokens and tables are not matrices");
  const int sum = graph.define(joined(op.lengths(), {op.lengths(2)[1]}), [&](const Indices& at) {
    const auto row = [&](int table, const Expr& id) {
      return graph.gathered(op.input(table), {0, at[2]}, 0, make_cast(Type::i64, id));
    };
    const auto given = [&](int input) { return graph.broadcast(op.input(input), part_of(at, 0, 2)); };
    const Expr known = row(2, given(0)) + row(3, op.has(8) ? given(8) : make_index(at[1]));
    return op.has(1) ? known + row(4, given(1)) : known;
  });
  const Lengths batch{op.lengths()[0]};
  const int kept =
      op.has(7) ? graph.reshaped(reduce_along(graph, Reducer::sum, op.input(7), {Operation::axis(1, op.rank(7))},
                                              [](const Expr& x) { return make_cast(Type::i32, equal(x, 1)); }),
                                 batch)
                : graph.define(batch, [](const Indices&) { return make_integer(Type::i32, 0); });
  return {scale_and_shift(graph, normalize(op, sum, 2, fused_epsilon)[0], op.input(5), op.input(6)), kept, sum};
}

}  // namespace

Lowerings norm_operators() {
  return {{"BatchNormalization", batch_normalization},
          {"GroupNormalization", group_normalization},
          {"InstanceNormalization", instance_normalization},
          {"LayerNormalization", layer_normalization},
          {"LpNormalization", lp_normalization},
          {"LRN", local_response_normalization},
          {"MeanVarianceNormalization", mean_variance_normalization},
          {"RMSNormalization", rms_normalization},
          // ONNX Runtime writes this one in the standard domain.
          {"SimplifiedLayerNormalization", rms_normalization},
          {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization},
          {"com.microsoft.SkipLayerNormalization", skip_normalization(false)},
          {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization(true)}};
}

}  // namespace hone::model
