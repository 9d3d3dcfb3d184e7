#include <bit>

#include "kernel/ir/rounding.h"
#include "model/onnx/quantization.h"

/// ONNX Runtime's operators on weights of a few bits, with a scale for each short block of them.
namespace hone::model {
namespace {

constexpr i64 shortest_block = 16;

bool is_block_size(i64 block) { return block >= shortest_block && std::has_single_bit(static_cast<u64>(block)); }

int bits_of(Operation& op) {
  const i64 bits = op.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != CHAR_BIT) throw Unsupported(fmt::format("with {} bits", bits));
  return static_cast<int>(bits);
}

i64 block_size_of(Operation& op, i64 otherwise) {
  const i64 block = op.integer("block_size", otherwise);
  require(is_block_size(block), "its block size is {}, and not a power of two from {} up", block, shortest_block);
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

/// The same scales in 16 bits, if that loses nothing. It is so where they come from weights that were halves.
int narrowed(Graph& graph, int scales) {
  if (!graph[scales].is_constant || graph[scales].type != Type::f32) return scales;
  const Bytes bytes = graph.bytes_of(scales);
  const std::span values(reinterpret_cast<const float*>(bytes->data()), graph[scales].elements());
  for (const Type type : {Type::bf16, Type::f16}) {
    if (std::ranges::all_of(values, [&](float scale) { return round_to(type, scale) == scale; }))
      return graph.converted(graph.converted(scales, type), Type::f32);
  }
  return scales;
}

/// A matrix as `MatMulNBits` takes it. Each value has a row for each of its columns.
struct BlockedMatrix {
  i64 terms = 0;
  int bits = 0;
  i64 block = 0;
  int weights = 0;  ///< Bytes, by block.
  int scales = 0;
  int zeros = 0;  ///< It has no dimensions if all blocks share it.
};

BlockedMatrix stated_matrix(Operation& op) {
  Graph& graph = op.graph;
  BlockedMatrix matrix{op.integer("K", 0), bits_of(op), block_size_of(op, 0)};
  const i64 outputs = op.integer("N", 0);
  require(matrix.terms > 0 && outputs > 0, "its matrix is [{}, {}]", matrix.terms, outputs);
  require(op.type(1) == Type::u8, "it needs floats and bytes");
  const i64 blocks = ceil_div(matrix.terms, matrix.block);
  matrix.weights = graph.reshaped(op.input(1), {outputs, blocks, matrix.block * matrix.bits / CHAR_BIT});
  matrix.scales = graph.reshaped(op.state.folds ? narrowed(graph, op.input(2)) : op.input(2), {outputs, blocks});
  matrix.zeros = op.has(3) && is_float(op.type(3)) ? graph.reshaped(op.input(3), {outputs, blocks})
                                                   : packed_zero_points(op, 3, {outputs, blocks}, matrix.bits);
  return matrix;
}

/// The same for what `DequantizeLinear` takes, which has a row for each term, and may have signed codes.
BlockedMatrix repacked_matrix(ImportState& state, int codes, const Quantization& how) {
  Graph& graph = state.graph;
  const Shape shape = graph[codes].shape;
  BlockedMatrix matrix{shape[0], state.packed.contains(codes) ? 4 : CHAR_BIT, how.block};
  const int in_byte = CHAR_BIT / matrix.bits;
  const i64 blocks = ceil_div(matrix.terms, matrix.block);
  const Expr offset = make_integer(Type::i32, graph[codes].type == Type::i8 ? 1 << (matrix.bits - 1) : 0);
  const auto unsigned_at = [&](int id, const Indices& at) {
    return make_cast(Type::i32, graph.padded(id, at, make_integer(graph[id].type, 0))) + offset;
  };
  matrix.weights = graph.define({shape[1], blocks, matrix.block / in_byte}, [&](const Indices& at) {
    const Index first = at[1] * matrix.block + at[2] * in_byte;
    const Expr low = unsigned_at(codes, {first, at[0]});
    return make_cast(Type::u8,
                     in_byte == 1 ? low : low + unsigned_at(codes, {first + 1, at[0]}) * (1 << matrix.bits));
  });
  const int scales = graph.converted(how.scale, Type::f32);
  matrix.scales = graph.transposed(state.folds ? narrowed(graph, scales) : scales, {1, 0});
  matrix.zeros =
      how.zero < 0
          ? graph.constant<std::uint8_t>(Type::u8, {}, {static_cast<std::uint8_t>(offset->integer)})
          : graph.define(
                {shape[1], blocks},
                [&](const Indices& at) { return make_cast(Type::u8, unsigned_at(how.zero, {at[1], at[0]})); });
  return matrix;
}

/// A product of a node's first input with such a matrix. Its sums run over the blocks, the bytes of a block and the
/// codes of a byte, so that no index needs a division.
class BlockProduct {
 public:
  BlockProduct(Operation& op, const BlockedMatrix& matrix)
      : op_(op),
        graph_(op.graph),
        bits_(matrix.bits),
        in_byte_(CHAR_BIT / bits_),
        block_(matrix.block),
        blocks_(ceil_div(matrix.terms, block_)),
        weights_(matrix.weights),
        scales_(matrix.scales),
        zeros_(matrix.zeros) {
    require(op.rank() > 0 && op.lengths().back() == Index(matrix.terms), "[{}] cannot be multiplied by [{}, {}]",
            graph_.text_of(op.lengths()), matrix.terms, graph_[weights_].shape[0]);
    require(op.type() == Type::f32, "it needs floats and bytes");
    rows_ = part_of(op.lengths(), 0, op.rank() - 1);
  }

  int in_floats() {
    const auto term = [&](const Indices& at, const Indices& over) {
      const Indices own{at.back(), over[0]};
      const Expr code = make_cast(Type::f32, code_at(at.back(), over[0], over[1], over[2]));
      return activation_at(at, over[0] * block_ + over[1] * in_byte_ + over[2]) *
             ((code - make_cast(Type::f32, graph_.broadcast(zeros_, own))) * graph_.read(scales_, own));
    };
    return graph_.reduce(Reducer::sum, result(), {blocks_, block_ / in_byte_, in_byte_}, term, Value::Kind::anchor);
  }

  /// Rounds the activations to bytes, in runs with a scale each. The products of a run are then summed exactly.
  int in_integers() {
    const i64 run = std::min(block_, longest_run);
    const i64 runs = block_ / run;
    const int rank = count_of(rows_);
    const auto [codes, tops] = quantized_activations(run);
    // A zero point that all blocks share costs less in the sum of integers than after it.
    const Expr shared_zero = graph_[zeros_].rank() > 0 ? nullptr : make_cast(Type::i32, graph_.read(zeros_, {}));
    const auto run_at = [&](const Indices& at, const Index& block, const Index& nth) {
      return joined(part_of(at, 0, rank), {block * runs + nth});
    };
    const int sums = graph_.reduce(
        Reducer::sum, joined(rows_, {blocks_, runs, result().back()}), {run / in_byte_, in_byte_},
        [&](const Indices& at, const Indices& over) {
          const Expr weight = code_at(at.back(), at[rank], at[rank + 1] * (run / in_byte_) + over[0], over[1]);
          const Expr code =
              graph_.read(codes, joined(run_at(at, at[rank], at[rank + 1]), {over[0] * in_byte_ + over[1]}));
          return make_cast(Type::i32, code) * (shared_zero ? weight - shared_zero : weight);
        },
        Value::Kind::part);
    const int totals = reduce_along(graph_, Reducer::sum, codes, {rank + 1},
                                    [](const Expr& x) { return make_cast(Type::f32, x); });
    const auto term = [&](const Indices& at, const Indices& over) {
      const Indices own{at.back(), over[0]};
      const Indices place = run_at(at, over[0], over[1]);
      Expr sum = make_cast(Type::f32, graph_.read(sums, joined(part_of(at, 0, rank), over, {at.back()})));
      if (!shared_zero)
        sum = sum - make_cast(Type::f32, graph_.read(zeros_, own)) * graph_.read(totals, joined(place, {0}));
      return sum * (graph_.read(tops, place) * graph_.read(scales_, own));
    };
    const int product = graph_.reduce(Reducer::sum, result(), {blocks_, runs}, term, Value::Kind::anchor);
    return apply_to(graph_, product, [](const Expr& x) { return x * (1.0 / INT8_MAX); });
  }

 private:
  /// As in llama.cpp and ONNX Runtime's usual files. The words of a longer run would not stay in registers.
  static constexpr i64 longest_run = 32;

  Lengths result() const { return joined(rows_, {graph_[weights_].shape[0]}); }

  Expr code_at(const Index& column, const Index& block, const Index& byte, const Index& place) {
    return unpacked(graph_.read(weights_, {column, block, byte}), place, bits_);
  }

  Expr activation_at(const Indices& at, const Index& term) {
    return graph_.padded(op_.input(0), joined(part_of(at, 0, count_of(rows_)), {term}), make_real(Type::f32, 0));
  }

  /// Gives the codes, and for each run the size of the number that the largest code stands for.
  std::pair<int, int> quantized_activations(i64 run) {
    const Origin origin = std::exchange(graph_.origin, {"quantize", graph_.origin.node});
    const int rank = count_of(rows_);
    const Lengths runs = joined(rows_, {blocks_ * block_ / run});
    const int tops = graph_.reduce(Reducer::maximum, runs, {run}, [&](const Indices& at, const Indices& over) {
      return applied(Op::abs, activation_at(at, at[rank] * run + over[0]));
    });
    const int steps = graph_.define(joined(runs, {run}), [&](const Indices& at) {
      const Expr top = graph_.read(tops, part_of(at, 0, rank + 1));
      return activation_at(at, at[rank] * run + at[rank + 1]) * select(equal(top, 0), 0, INT8_MAX / top);
    });
    const int codes = quantize(op_.state, steps, {}, Type::i8);
    graph_.origin = origin;
    return {codes, tops};
  }

  Operation& op_;
  Graph& graph_;
  int bits_;
  i64 in_byte_;
  i64 block_;
  i64 blocks_;
  Lengths rows_;
  int weights_;
  int scales_;
  int zeros_;
};

Results mat_mul_n_bits(Operation& op) {
  if (op.has(4)) throw Unsupported("with g_idx");
  if (op.integer("weight_prepacked", 0) != 0) throw Unsupported("with weights that are packed for a GPU");
  BlockProduct product(op, stated_matrix(op));
  return {with_bias(op, rounds_activations(op) ? product.in_integers() : product.in_floats(), 5)};
}

Results gather_block_quantized(Operation& op) {
  constexpr i64 usual_block = 128;
  const int bits = bits_of(op);
  Quantization how{op.input(2), given(op, 3), op.integer("quantize_axis", 1), block_size_of(op, usual_block)};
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

void offer_product_in_integers(ImportState& state, int numbers, int codes, const Quantization& how) {
  const Graph& graph = state.graph;
  const auto is_matrix = [&](int id) { return graph[id].is_constant && graph[id].rank() == 2; };
  if (!is_block_size(how.block) || !is_matrix(codes) || bytes_of(graph[codes].type) != 1 ||
      Operation::axis(how.axis, 2) != 0 || !is_matrix(how.scale) ||
      (how.zero >= 0 && (!is_matrix(how.zero) || graph[how.zero].shape != graph[how.scale].shape)) ||
      graph[how.scale].shape != Shape{ceil_div(graph[codes].shape[0], how.block), graph[codes].shape[1]})
    return;
  state.products_in_integers[numbers] = [codes, how](Operation& product) {
    return BlockProduct(product, repacked_matrix(product.state, codes, how)).in_integers();
  };
}

bool rounds_activations(Operation& product) {
  // The lower levels allow 16-bit floats, which would be no faster.
  constexpr i64 level_of_bytes = 4;
  const bool is_allowed = product.integer("accuracy_level", 0) == level_of_bytes;
  const Activations wanted = product.state.activations;
  return !product.graph.is_for_gpu &&
         (wanted == Activations::quantized || (wanted == Activations::as_allowed && is_allowed));
}

Lowerings block_operators() {
  return {{"com.microsoft.GatherBlockQuantized", gather_block_quantized},
          {"com.microsoft.MatMulNBits", mat_mul_n_bits}};
}

}  // namespace hone::model
