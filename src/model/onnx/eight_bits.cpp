#include "model/convolution.h"
#include "model/onnx/quantization.h"

/// The operators of models with 8-bit activations: QDQ pairs, dynamic quantisation, and the `QLinear` family.
namespace hone::model {
namespace {

/// The scale is that input, and the zero point the next.
Quantization parameters_from(const Operation& op, int scale, i64 axis = 1) {
  return {op.input(scale), given(op, scale + 1), axis};
}

Quantization stated_parameters(Operation& op) {
  Quantization how = parameters_from(op, 1, op.integer("axis", 1));
  how.block = op.integer("block_size", 0);
  require(how.block >= 0, "its block size is negative");
  return how;
}

Results quantize_linear(Operation& op) {
  // The first is for 8-bit floats alone. The second names a type for the division, which `f32` serves as well.
  op.attribute("saturate");
  op.attribute("precision");
  const i64 type = op.integer("output_dtype", 0);
  return {quantize(op.state, op.input(0), stated_parameters(op), type == 0 ? Type::u8 : type_of(type))};
}

Results dequantize_linear(Operation& op) {
  if (const i64 type = op.integer("output_dtype", 0); type != 0)
    op.half = is_half(type_of(type)) ? std::optional(type_of(type)) : std::nullopt;
  const Quantization how = stated_parameters(op);
  const int numbers = dequantize(op.state, op.input(0), how);
  if (op.state.activations == Activations::quantized && !op.graph.is_for_gpu)
    offer_product_in_integers(op.state, numbers, op.input(0), how);
  return {numbers};
}

/// The codes of an input less their zero point, which is another input.
int centred(Operation& op, int codes, int zero, i64 axis) {
  require(bytes_of(op.type(codes)) == 1, "it needs 8-bit integers, not {}", name_of(op.type(codes)));
  return dequantize(op.state, op.input(codes), {.zero = given(op, zero), .axis = axis});
}

/// A list of zero points or scales goes with the first matrix's rows, or the second one's columns.
constexpr i64 rows = -2;
constexpr i64 columns = -1;

int product_of_codes(Operation& op, int left, int left_zero, int right, int right_zero) {
  const int first = centred(op, left, left_zero, rows);
  return multiply(op.graph, first, centred(op, right, right_zero, columns));
}

int as_column(Graph& graph, int id, int dimensions_after) {
  if (graph[id].elements() == 1) return graph.reshaped(id, {});
  return graph[id].rank() == 1 ? graph.reshaped(id, joined(graph[id].lengths(), Lengths(dimensions_after, 1))) : id;
}

/// Sums of products of codes, times both of their scales. A result's own scale, if given, divides those.
int scaled(Graph& graph, int sums, std::vector<int> scales) {
  for (int& scale : scales)
    scale = graph.converted(graph[scale].elements() == 1 ? graph.reshaped(scale, {}) : scale, Type::f32);
  const int factor =
      combine(graph, scales, [](Elements x) { return x.size() == 2 ? x[0] * x[1] : x[0] * x[1] / x[2]; });
  const Lengths shape = graph[sums].lengths();
  require(same_lengths(broadcast_shape(graph, shape, graph[factor].lengths()), shape),
          "its scales do not fit its result");
  return graph.define(shape, [&](const Indices& at) {
    return make_cast(Type::f32, graph.read(sums, at)) *
           (graph[factor].rank() == 0 ? read_as_weight(graph, factor, {}) : graph.broadcast(factor, at));
  });
}

/// Lowers the node as another operator with other inputs. That one reads the attributes.
int lowered_as(Operation& op, const Lowerings& table, const char* name, std::vector<int> inputs) {
  std::swap(op.inputs, inputs);
  const int result = table.at(name)(op)[0];
  op.inputs = std::move(inputs);
  return result;
}

int convolution_of_codes(Operation& op, int image_zero, int filter, int filter_zero, int bias) {
  return lowered_as(op, window_operators(), "Conv",
                    {centred(op, 0, image_zero, 1), centred(op, filter, filter_zero, 0), bias});
}

Results q_linear_conv(Operation& op) {
  const int sums = convolution_of_codes(op, 2, 3, 5, given(op, 8));
  const int steps =
      scaled(op.graph, sums, {op.input(1), as_column(op.graph, op.input(4), op.rank() - 2), op.input(6)});
  return {quantize(op.state, steps, {.zero = op.input(7)})};
}

Results q_linear_mat_mul(Operation& op) {
  const int sums = product_of_codes(op, 0, 2, 3, 5);
  const int steps = scaled(op.graph, sums, {as_column(op.graph, op.input(1), 1), op.input(4), op.input(6)});
  return {quantize(op.state, steps, {.zero = op.input(7)})};
}

/// With no scale for its result, that is a float.
Results q_gemm(Operation& op) {
  require(op.rank(0) == 2 && op.rank(3) == 2, "its operands are not matrices");
  for (const auto& [input, flag] : {std::pair(0, "transA"), std::pair(3, "transB")}) {
    if (op.integer(flag, 0) != 0) op.inputs[input] = op.graph.transposed(op.input(input), {1, 0});
  }
  const double alpha = op.real("alpha", 1);
  std::vector<int> scales{apply_to(op.graph, op.input(1), [&](const Expr& x) { return alpha * x; }), op.input(4)};
  if (op.has(7)) scales.push_back(op.input(7));
  const int result = scaled(op.graph, with_bias(op, product_of_codes(op, 0, 2, 3, 5), 6), scales);
  return {op.has(7) ? quantize(op.state, result, {.zero = given(op, 8)}, op.type()) : result};
}

Results mat_mul_integer_to_float(Operation& op) {
  const int sums = product_of_codes(op, 0, 4, 1, 5);
  return {with_bias(op, scaled(op.graph, sums, {as_column(op.graph, op.input(2), 1), op.input(3)}), 6)};
}

Results dynamic_quantize_mat_mul(Operation& op) {
  const Results rounded = quantize_dynamically(op.state, op.input(0));
  op.inputs = {rounded[0], op.input(1), rounded[1], op.input(2), rounded[2], given(op, 3), given(op, 4)};
  return mat_mul_integer_to_float(op);
}

/// The numbers of an input whose scale and zero point follow it.
int numbers_of(Operation& op, int input) {
  return dequantize(op.state, op.input(input), parameters_from(op, input + 1));
}

/// A float operator on so many quantised operands. The result's scale and zero point come after those.
Lowering between_codes(Lowerings (*table)(), const char* name, int operands) {
  return [=](Operation& op) -> Results {
    const std::vector<int> numbers =
        mapped(numbers_below(operands), [&](int nth) { return numbers_of(op, 3 * nth); });
    return {
        quantize(op.state, lowered_as(op, table(), name, numbers), parameters_from(op, 3 * operands), op.type())};
  };
}

Lowering pool_between_codes(Lowerings (*table)(), const char* name) {
  return [=](Operation& op) -> Results {
    const bool is_last = op.integer("channels_last", 0) != 0;
    require(op.rank() > 2, "its input has rank {}", op.rank());
    if (is_last) op.inputs[0] = channels_first(op.graph, op.input(0));
    const int pooled = between_codes(table, name, 1)(op)[0];
    return {is_last ? channels_last(op.graph, pooled) : pooled};
  };
}

Results q_linear_softmax(Operation& op) {
  // It names the opset whose meaning of `axis` it has.
  const int axis = Operation::axis(op.integer("axis", -1), op.rank());
  const std::vector<int> axes = op.integer("opset", 0) < 13 ? axes_from(axis, op.rank()) : std::vector{axis};
  return {quantize(op.state, softmax_along(op.state, numbers_of(op, 0), axes), parameters_from(op, 3), op.type())};
}

Results q_linear_concat(Operation& op) {
  std::vector<int> parts;
  for (int input = 2; input < count_of(op.inputs); input += 3)
    parts.push_back(quantize(op.state, numbers_of(op, input), parameters_from(op, 0), op.type(input)));
  return {lowered_as(op, indexing_operators(), "Concat", parts)};
}

Results q_linear_where(Operation& op) {
  const int chosen =
      lowered_as(op, elementwise_operators(), "Where", {op.input(0), numbers_of(op, 1), numbers_of(op, 4)});
  return {quantize(op.state, chosen, parameters_from(op, 7), op.type(1))};
}

}  // namespace

Lowerings eight_bit_operators() {
  return {
      {"ConvInteger", [](Operation& op) { return Results{convolution_of_codes(op, 2, 1, 3, -1)}; }},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", [](Operation& op) { return quantize_dynamically(op.state, op.input(0)); }},
      {"MatMulInteger", [](Operation& op) { return Results{product_of_codes(op, 0, 2, 1, 3)}; }},
      {"QLinearConv", q_linear_conv},
      {"QLinearMatMul", q_linear_mat_mul},
      {"QuantizeLinear", quantize_linear},
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_mat_mul},
      {"com.microsoft.MatMulIntegerToFloat", mat_mul_integer_to_float},
      {"com.microsoft.QGemm", q_gemm},
      {"com.microsoft.QLinearAdd", between_codes(elementwise_operators, "Add", 2)},
      {"com.microsoft.QLinearAveragePool", pool_between_codes(window_operators, "AveragePool")},
      {"com.microsoft.QLinearConcat", q_linear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", pool_between_codes(reduction_operators, "GlobalAveragePool")},
      {"com.microsoft.QLinearLeakyRelu", between_codes(elementwise_operators, "LeakyRelu", 1)},
      {"com.microsoft.QLinearMul", between_codes(elementwise_operators, "Mul", 2)},
      {"com.microsoft.QLinearSigmoid", between_codes(elementwise_operators, "Sigmoid", 1)},
      {"com.microsoft.QLinearSoftmax", q_linear_softmax},
      {"com.microsoft.QLinearWhere", q_linear_where},
      {"com.microsoft.QuantizeLinear", quantize_linear},
  };
}

}  // namespace hone::model
