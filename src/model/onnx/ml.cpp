#include "model/onnx/formulas.h"

/// The operators of `ai.onnx.ml` that stand around a network from scikit-learn. Their features are the last axis.
namespace hone::model {
namespace {

int list_of(Operation& op, const char* name, std::optional<float> otherwise = std::nullopt) {
  std::vector<float> values = op.reals(name);
  if (values.empty() && otherwise) values = {*otherwise};
  require(!values.empty(), "it needs '{}'", name);
  return op.graph.constant(Type::f32, {count_of(values)}, values);
}

/// A single sample becomes a matrix of one row.
int samples_of(Operation& op) {
  const int floats = op.graph.converted(op.input(0), Type::f32);
  return op.rank() == 1 ? op.graph.reshaped(floats, {1, op.lengths()[0]}) : floats;
}

Results scaler(Operation& op) {
  return {combine(op.graph,
                  {op.graph.converted(op.input(0), Type::f32), list_of(op, "offset", 0), list_of(op, "scale", 1)},
                  [](Elements x) { return (x[0] - x[1]) * x[2]; })};
}

Results normalizer(Operation& op) {
  const std::string norm = op.choice("norm", {"MAX", "L1", "L2"});
  const int floats = op.graph.converted(op.input(0), Type::f32);
  const int size = reduce_along(op.graph, norm == "MAX" ? Reducer::max : Reducer::sum, floats,
                                {Operation::axis(-1, op.rank())}, [&](const Expr& x) {
                                  return norm == "MAX" ? x : norm == "L1" ? applied(Op::abs, x) : squared(x);
                                });
  return {combine(op.graph, {floats, size}, [&](Elements x) {
    return select(equal(x[1], 0), x[0], x[0] / (norm == "L2" ? applied(Op::sqrt, x[1]) : x[1]));
  })};
}

Results imputer(Operation& op) {
  const double missing = op.real("replaced_value_float", 0);
  return {combine(op.graph, {op.input(0), list_of(op, "imputed_value_floats")}, [&](Elements x) {
    return select(std::isnan(missing) ? applied(Op::not_equal, x[0], x[0]) : equal(x[0], missing),
                  make_cast(x[0]->type, x[1]), x[0]);
  })};
}

Results binarizer(Operation& op) {
  const double threshold = op.real("threshold", 0);
  return {apply_to(op.graph, op.input(0), [&](const Expr& x) {
    return make_cast(x->type, less(threshold, is_float(x->type) ? x : make_cast(Type::f64, x)));
  })};
}

int linear_scores(Operation& op, i64 count) {
  const int samples = samples_of(op);
  require(op.graph[samples].rank() == 2, "its input is not a matrix");
  const int weights =
      op.graph.transposed(op.graph.reshaped(list_of(op, "coefficients"), {count, op.lengths().back()}), {1, 0});
  return combine(op.graph, {multiply(op.graph, samples, weights), list_of(op, "intercepts", 0)},
                 [](Elements x) { return x[0] + x[1]; });
}

int transformed_scores(Operation& op, int scores) {
  const std::string transform = op.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC"});
  if (transform == "SOFTMAX") return softmax_along(op.state, scores, {1});
  return transform == "NONE" ? scores
                             : apply_to(op.graph, scores, [](const Expr& x) { return applied(Op::sigmoid, x); });
}

Results linear_classifier(Operation& op) {
  op.attribute("multi_class");
  const Shape labels = op.integers("classlabels_ints");
  if (labels.empty()) throw Unsupported("whose labels are not integers");
  if (op.reals("intercepts").size() != labels.size()) throw Unsupported("without a score for each class");
  const int scores = linear_scores(op, count_of(labels));
  const int best = position_of_extreme(op.graph, Reducer::maximum, scores, 1);
  const int table = op.graph.constant(Type::i64, {count_of(labels)}, labels);
  const auto label = [&](const Indices& at) { return op.graph.gathered(table, {op.graph.read(best, {at[0], 0})}); };
  return {op.graph.define({op.graph[scores].lengths()[0]}, label), transformed_scores(op, scores)};
}

Results feature_extractor(Operation& op) {
  const int last = Operation::axis(-1, op.rank());
  const int picks = op.graph.reshaped(op.input(1), {elements_in(op.lengths(1))});
  const Lengths shape = joined(part_of(op.lengths(), 0, last), op.graph[picks].lengths());
  const int picked = op.graph.define(shape, [&](const Indices& at) {
    return op.graph.gathered(op.input(0), at, last,
                             position_in(op.lengths()[last], op.graph.read(picks, {at[last]})));
  });
  return {op.rank() == 1 ? op.graph.reshaped(picked, {1, shape[0]}) : picked};
}

Results label_encoder(Operation& op) {
  Graph& graph = op.graph;
  const auto table = [&](const std::string& side) {
    const Shape integers = op.integers(side + "_int64s");
    if (integers.empty() && op.reals(side + "_floats").empty()) throw Unsupported("whose labels are not numbers");
    return integers.empty() ? list_of(op, (side + "_floats").c_str())
                            : graph.constant(Type::i64, {count_of(integers)}, integers);
  };
  const int keys = table("keys");
  const int values = table("values");
  require(graph[keys].shape == graph[values].shape, "it needs a value for each key");
  op.attribute("default_string");
  const std::array defaults{make_real(Type::f32, op.real("default_float", -0.0)),
                            make_integer(Type::i64, op.integer("default_int64", -1))};
  const int found =
      graph.reduce(Reducer::max, op.lengths(), graph[keys].lengths(), [&](const Indices& at, const Indices& over) {
        return select(equal(graph.read(op.input(0), at), graph.read(keys, over)), make_index(over[0]), -1);
      });
  return {apply_to(graph, found, [&](const Expr& at) {
    return select(less(at, 0), defaults[is_float(graph[values].type) ? 0 : 1], graph.gathered(values, {at}));
  })};
}

/// A library has only tensors, so the maps from labels to scores are the rows of scores themselves.
Results zip_map(Operation& op) {
  op.attribute("classlabels_int64s");
  op.attribute("classlabels_strings");
  return {op.input(0)};
}

}  // namespace

Lowerings ml_operators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", feature_extractor},
      {"ai.onnx.ml.Binarizer", binarizer},
      {"ai.onnx.ml.Imputer", imputer},
      {"ai.onnx.ml.LabelEncoder", label_encoder},
      {"ai.onnx.ml.LinearClassifier", linear_classifier},
      {"ai.onnx.ml.LinearRegressor",
       [](Operation& op) { return Results{transformed_scores(op, linear_scores(op, op.integer("targets", 1)))}; }},
      {"ai.onnx.ml.Normalizer", normalizer},
      {"ai.onnx.ml.Scaler", scaler},
      {"ai.onnx.ml.ZipMap", zip_map}};
}

}  // namespace hone::model
