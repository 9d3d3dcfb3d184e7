#include "model/onnx/quantization.h"

#include <fmt/ranges.h>

#include <cmath>

#include "model/onnx/discrete_steps.h"

namespace hone::model {
namespace {

/// ONNX's numbers for the two types, which are newer than some of its packages.
constexpr int onnx_uint4 = 21;
constexpr int onnx_int4 = 22;

/// The scale or zero point of the element `at` of a tensor.
Expr parameter_at(Graph& graph, int id, const Quantization& how, const Lengths& shape, Indices at) {
  const Lengths own = graph[id].lengths();
  if (graph[id].elements() == 1) return read_as_weight(graph, id, Indices(own.size()));
  Lengths wanted = shape;
  if (how.block > 0 || own.size() == 1) {
    const int axis = Operation::axis(how.axis, count_of(shape));
    const i64 block = std::max<i64>(how.block, 1);
    wanted[axis] = steps_in(shape[axis], block);
    at[axis] = at[axis] / block;
    if (how.block == 0) std::tie(wanted, at) = std::pair(Lengths{wanted[axis]}, Indices{at[axis]});
  }
  const bool broadcasts = how.block == 0 && own.size() > 1;
  require(same_lengths(broadcasts ? broadcast_shape(graph, own, wanted) : own, wanted),
          "a scale or zero point of [{}] does not fit a tensor of [{}]", graph.text_of(own), graph.text_of(shape));
  return graph.broadcast(id, at);
}

/// An `i32`. The usual zero points are literals, which cost nothing.
Expr zero_at(Graph& graph, const Quantization& how, const Lengths& shape, const Indices& at) {
  if (how.zero < 0) return make_integer(Type::i32, 0);
  require(!is_float(graph[how.zero].type), "its zero point is not an integer");
  const Expr zero = make_cast(Type::i32, parameter_at(graph, how.zero, how, shape, at));
  const Expr literal = uniform_value(graph, zero);
  return literal && (is_zero(literal) || std::abs(literal->integer) == -lowest_of(Type::i8)) ? literal : zero;
}

Expr scale_at(Graph& graph, const Quantization& how, const Lengths& shape, const Indices& at) {
  if (how.scale < 0) return nullptr;
  require(is_float(graph[how.scale].type), "its scale is not a float");
  return make_cast(Type::f32, parameter_at(graph, how.scale, how, shape, at));
}

/// Whether a value follows element by element from a sum of integers.
bool follows_integer_sum(const Graph& graph, int id) {
  std::vector<int> reached{id};
  for (size_t at = 0; at < reached.size(); ++at) {
    const Value& value = graph[reached[at]];
    if (value.kind == Value::Kind::anchor && value.type == Type::i32) return true;
    if (value.is_constant || value.reducer != Reducer::none) continue;
    append_all(reached, filtered(tensors_read(value.body), [&](int read) { return !contains(reached, read); }));
  }
  return false;
}

/// The codes that the numbers were made from, if quantising would give just those back. Otherwise -1.
int original_codes(Graph& graph, int numbers, const Quantization& how, Type type) {
  const std::optional<Quantized> before = quantized_in(graph[numbers]);
  if (!before || !before->scale || !before->stored() || before->stored()->type != type || how.scale < 0) return -1;
  const Lengths shape = graph[numbers].lengths();
  const Expr scale = uniform_value(graph, scale_at(graph, how, shape, axes_of(shape)));
  const auto is_same = [&](const Expr& literal, const Expr& other) {
    const Expr value = uniform_value(graph, other);
    return literal && value && same_constant(literal, value);
  };
  // At other scales, a product with a code could overflow or lose digits.
  const bool is_reversible = is_same(scale, before->scale) && std::isnormal(static_cast<float>(scale->real)) &&
                             std::isfinite(static_cast<float>(scale->real) * UINT16_MAX);
  if (!is_reversible || !is_same(uniform_value(graph, zero_at(graph, how, shape, axes_of(shape))), before->zero))
    return -1;
  return graph.define(shape, [&](const Indices&) { return before->stored(); });
}

}  // namespace

int given(const Operation& op, int input) { return op.has(input) ? op.input(input) : -1; }

int with_bias(Operation& op, int sums, int bias) {
  return op.has(bias) ? combine(op.graph, {sums, op.input(bias)}, [](Elements x) { return x[0] + x[1]; }) : sums;
}

Expr unpacked(const Expr& byte, const Index& place, int bits, bool is_signed) {
  constexpr int word_bits = 32;
  const Expr word = make_cast(Type::i32, byte);
  const auto count = [](const Index& index) { return make_cast(Type::i32, make_length(index)); };
  if (is_signed)
    return applied(Op::shift_right, applied(Op::shift_left, word, count(word_bits - bits - place * bits)),
                   word_bits - bits);
  return applied(Op::bit_and, applied(Op::shift_right, word, count(place * bits)), (1 << bits) - 1);
}

int unpack(ImportState& state, int bytes, const Shape& shape, int bits, bool is_signed) {
  Graph& graph = state.graph;
  const int in_byte = CHAR_BIT / bits;
  const int codes = graph.define(lengths_of(shape), [&](Indices at) {
    if (graph[bytes].rank() != count_of(shape)) at = {flatten(at, shape)};
    const Index place = at.back() % in_byte;
    at.back() = at.back() / in_byte;
    return make_cast(is_signed ? Type::i8 : Type::u8, unpacked(graph.read(bytes, at), place, bits, is_signed));
  });
  state.packed.insert(codes);
  return codes;
}

int add_constant(ImportState& state, onnx::TensorProto& tensor) {
  const int type = tensor.data_type();
  if (type != onnx_uint4 && type != onnx_int4) return state.graph.add(constant_of(tensor, state.path));
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  require(std::ranges::none_of(shape, [](i64 extent) { return extent < 0; }), "it has a negative extent");
  // Rows of an odd length share their bytes.
  Shape packed = !shape.empty() && shape.back() % 2 == 0 ? shape : Shape{product_of(shape)};
  packed.back() = ceil_div(packed.back(), 2);
  tensor.set_data_type(onnx::TensorProto::UINT8);
  tensor.mutable_dims()->Assign(packed.begin(), packed.end());
  return unpack(state, state.graph.add(constant_of(tensor, state.path)), shape, 4, type == onnx_int4);
}

int dequantize(ImportState& state, int codes, const Quantization& how) {
  Graph& graph = state.graph;
  const Lengths shape = graph[codes].lengths();
  require(!is_float(graph[codes].type) && graph[codes].type != Type::i64 && graph[codes].type != Type::u32,
          "{} cannot hold quantised values", name_of(graph[codes].type));
  return graph.define(shape, [&](const Indices& at) {
    const bool is_packed = state.packed.contains(codes) && graph[codes].body;
    const Expr code = is_packed ? graph[codes].body->args[0] : make_cast(Type::i32, graph.read(codes, at));
    return Quantized{code, zero_at(graph, how, shape, at), scale_at(graph, how, shape, at)}.value();
  });
}

int quantize(ImportState& state, int numbers, const Quantization& how, Type type) {
  Graph& graph = state.graph;
  if (state.packed.contains(how.zero)) throw Unsupported("to 4 bits");
  if (how.zero >= 0) type = graph[how.zero].type;
  require(!is_float(type) && bytes_of(type) < bytes_of(Type::i32), "it cannot quantise to {}", name_of(type));
  if (const int codes = original_codes(graph, numbers, how, type); codes >= 0) return codes;
  // Other engines multiply there too. A division would take as long as a short sum.
  const bool multiplies =
      state.folds && how.scale >= 0 && graph[how.scale].is_constant && follows_integer_sum(graph, numbers);
  Quantization used = how;
  if (multiplies)
    used.scale = apply_to(graph, graph.converted(how.scale, Type::f32), [](const Expr& x) { return 1 / x; });
  numbers = graph.converted(numbers, Type::f32);
  if (!graph[numbers].is_constant) {
    graph.quantizes = true;
    if (state.nudges) numbers = nudged(graph, numbers);
  }
  const Lengths shape = graph[numbers].lengths();
  return graph.define(shape, [&](const Indices& at) {
    Expr steps = graph.read(numbers, at);
    if (const Expr scale = scale_at(graph, used, shape, at)) steps = multiplies ? steps * scale : steps / scale;
    const Expr zero = make_cast(Type::f32, zero_at(graph, how, shape, at));
    steps = applied(Op::round, steps);
    return make_cast(type, is_zero(zero) ? steps : steps + zero);
  });
}

Results quantize_dynamically(ImportState& state, int numbers) {
  Graph& graph = state.graph;
  require(graph[numbers].type == Type::f32, "it needs f32, not {}", name_of(graph[numbers].type));
  // One pass finds how far the numbers reach below 0, and how far above.
  const int reaches = graph.reduce(
      Reducer::max, {2}, joined({1}, graph[numbers].lengths()), [&](const Indices& at, const Indices& over) {
        return graph.read(numbers, part_of(over, 1)) * make_cast(Type::f32, make_index(at[0] * 2 - 1));
      });
  const auto reach = [&](int side) { return applied(Op::max, graph.read(reaches, {side}), 0); };
  const int scale = graph.define({}, [&](const Indices&) {
    const Expr span = reach(0) + reach(1);
    return select(equal(span, 0), 1, span / UINT8_MAX);
  });
  const int zero = graph.define({}, [&](const Indices&) {
    return make_cast(Type::u8, applied(Op::round, reach(0) / graph.read(scale, {})));
  });
  return {quantize(state, numbers, {scale, zero}), scale, zero};
}

}  // namespace hone::model
