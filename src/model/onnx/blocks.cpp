#include <bit>

#include "model/onnx/quantization.h"

/// ONNX Runtime's operators on weights of a few bits, with a scale for each short block of them.
namespace hone::model {
namespace {

int bits_of(Operation& op) {
  const i64 bits = op.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != CHAR_BIT) throw Unsupported(fmt::format("with {} bits", bits));
  return static_cast<int>(bits);
}

i64 block_size_of(Operation& op, i64 otherwise) {
  constexpr i64 least = 16;
  const i64 block = op.integer("block_size", otherwise);
  require(block >= least && std::has_single_bit(static_cast<u64>(block)),
          "its block size is {}, and not a power of two from {} up", block, least);
  return block;
}

/// The zero points for scales of that shape. They are packed as the weights are, and each row starts a new byte.
int packed_zero_points(Operation& op, int input, const Shape& shape, int bits) {
  Graph& graph = op.graph;
  if (!op.has(input))
    return graph.constant<std::uint8_t>(Type::u8, {}, {static_cast<std::uint8_t>(1 << (bits - 1))});
  require(op.type(input) == Type::u8, "its zero points are {}, and not packed bytes", name_of(op.type(input)));
  Shape packed = shape;
  packed.back() = ceil_div(shape.back() * bits, CHAR_BIT);
  return unpack(op.state, graph.reshaped(op.input(input), lengths_of(packed)), shape, bits);
}

/// The sum runs over blocks, the bytes of a block, and the codes of a byte, so that no index needs a division.
Results mat_mul_n_bits(Operation& op) {
  Graph& graph = op.graph;
  if (op.has(4)) throw Unsupported("with g_idx");
  if (op.integer("weight_prepacked", 0) != 0) throw Unsupported("with weights that are packed for a GPU");
  // It only allows a lower precision.
  op.attribute("accuracy_level");
  const int bits = bits_of(op);
  const i64 block = block_size_of(op, 0);
  const i64 terms = op.integer("K", 0);
  const i64 outputs = op.integer("N", 0);
  require(terms > 0 && outputs > 0 && op.rank() > 0 && op.lengths().back() == Index(terms),
          "[{}] cannot be multiplied by [{}, {}]", graph.text_of(op.lengths()), terms, outputs);
  require(op.type() == Type::f32 && op.type(1) == Type::u8, "it needs floats and bytes");
  const i64 blocks = ceil_div(terms, block);
  const i64 in_byte = CHAR_BIT / bits;
  const int weights = graph.reshaped(op.input(1), {outputs, blocks, block / in_byte});
  const int scales = graph.reshaped(op.input(2), {outputs, blocks});
  const int zeros = op.has(3) && is_float(op.type(3)) ? graph.reshaped(op.input(3), {outputs, blocks})
                                                      : packed_zero_points(op, 3, {outputs, blocks}, bits);
  const auto term = [&](const Indices& at, const Indices& over) {
    const Indices own{at.back(), over[0]};
    const Expr code = make_cast(Type::f32, unpacked(graph.read(weights, joined(own, {over[1]})), over[2], bits));
    const Indices from = joined(part_of(at, 0, op.rank() - 1), {over[0] * block + over[1] * in_byte + over[2]});
    return graph.padded(op.input(0), from, make_real(Type::f32, 0)) *
           ((code - make_cast(Type::f32, graph.broadcast(zeros, own))) * graph.read(scales, own));
  };
  const int sums = graph.reduce(Reducer::sum, joined(part_of(op.lengths(), 0, op.rank() - 1), {outputs}),
                                {blocks, block / in_byte, in_byte}, term, Value::Kind::anchor);
  return {op.has(5) ? combine(graph, {sums, op.input(5)}, [](Elements x) { return x[0] + x[1]; }) : sums};
}

Results gather_block_quantized(Operation& op) {
  constexpr i64 usual_block = 128;
  const int bits = bits_of(op);
  Quantization how{op.input(2), op.has(3) ? op.input(3) : -1, op.integer("quantize_axis", 1),
                   block_size_of(op, usual_block)};
  int codes = op.input(0);
  // Bytes hold their codes along the last dimension, and 4-bit types are unpacked already.
  if (!op.state.packed.contains(codes)) {
    require(op.type() == Type::u8 && op.rank() > 0 && op.rank(2) == op.rank(),
            "its data is neither 4-bit integers nor rows of bytes");
    Shape shape = op.shape();
    shape.back() *= CHAR_BIT / bits;
    codes = unpack(op.state, codes, shape, bits);
    how.zero = packed_zero_points(op, 3, op.shape(2), bits);
  }
  const int table = dequantize(op.state, codes, how);
  return {gather_along(op.graph, table, op.input(1), Operation::axis(op.integer("gather_axis", 0), op.rank()))};
}

}  // namespace

Lowerings block_operators() {
  return {{"com.microsoft.GatherBlockQuantized", gather_block_quantized},
          {"com.microsoft.MatMulNBits", mat_mul_n_bits}};
}

}  // namespace hone::model
