#include "model/onnx/attention.h"
#include "model/onnx/decoder.h"

/// The attention of ONNX Runtime's language models, and their rotary positions.
namespace hone::model {
namespace {

/// The cosines and sines of each token's angles, as [batch, positions, pairs].
struct Angles {
  int cosines;
  int sines;
};

/// The two tables are inputs, one after the other. `position` gives a token's row in them.
Angles angles_of(Operation& op, int tables, const Lengths& tokens, const Graph::Element& position) {
  require(op.rank(tables) == 2 && op.shape(tables) == op.shape(tables + 1),
          "its cosines and sines are not two like tables");
  const auto rows_of = [&](int input) {
    return op.graph.define(joined(tokens, {op.shape(input)[1]}), [&](const Indices& at) {
      return op.graph.gathered(op.input(input), {0, at[2]}, 0, position(part_of(at, 0, 2)));
    });
  };
  return {rows_of(tables), rows_of(tables + 1)};
}

/// Turns the first pairs of each head of [batch, positions, heads, width]. The result has those elements in that
/// order, but each pair's two members may have a dimension of their own, so that no index needs a division.
int rotated(Graph& graph, int id, const Angles& angles, bool is_interleaved) {
  const Lengths shape = graph[id].lengths();
  const i64 width = fixed_length(shape[3], "the width of its heads");
  const i64 pairs = graph[angles.cosines].shape[2];
  require(pairs > 0 && 2 * pairs <= width, "its tables have {} angles, for heads of {}", pairs, width);
  const Lengths heads = part_of(shape, 0, 3);
  const int turned =
      graph.define(joined(heads, is_interleaved ? Lengths{pairs, 2} : Lengths{2, pairs}), [&](const Indices& at) {
        const Index& pair = at[is_interleaved ? 3 : 4];
        const Index& side = at[is_interleaved ? 4 : 3];
        const auto member = [&](const Index& which) {
          return graph.read(id, {at[0], at[1], at[2], is_interleaved ? pair * 2 + which : which * pairs + pair});
        };
        const auto angle = [&](int table) { return graph.broadcast(table, {at[0], at[1], pair}); };
        const Expr sign = make_cast(graph[id].type, make_index(side * 2 - 1));
        return member(side) * angle(angles.cosines) + member(1 - side) * (sign * angle(angles.sines));
      });
  if (2 * pairs == width) return turned;
  return concatenate(
      graph,
      {graph.reshaped(turned, joined(heads, {2 * pairs})), columns_of(graph, id, 2 * pairs, width - 2 * pairs)}, 3);
}

Results runtime_rotary_embedding(Operation& op) {
  Graph& graph = op.graph;
  if (op.real("scale", 1) != 1 || op.integer("is_packed_batching", 0) != 0)
    throw Unsupported("with a scale or packed batches");
  require((op.rank() == 3 || op.rank() == 4) && op.rank(2) == 2 && op.shape(2)[1] > 0,
          "it needs an input of rank 3 or 4, and tables of rank 2");
  const i64 turned = op.integer("rotary_embedding_dim", 0);
  require(turned == 0 || turned == 2 * op.shape(2)[1], "its tables do not fit the {} elements that it turns",
          turned);
  const i64 heads = op.integer("num_heads", 0);
  const int by_heads =
      in_heads(graph, op.input(0), heads > 0 ? heads : graph[op.input(0)].shape.back() / (2 * op.shape(2)[1]));
  const int by_tokens = graph.transposed(by_heads, {0, 2, 1, 3});
  const Lengths shape = graph[by_tokens].lengths();
  // A single position is that of the first token.
  const bool is_offset = graph[op.input(1)].elements() == 1;
  const Angles angles = angles_of(op, 2, part_of(shape, 0, 2), [&](const Indices& at) {
    const Expr given = make_cast(
        Type::i64, is_offset ? graph.read(op.input(1), Indices(op.rank(1))) : graph.broadcast(op.input(1), at));
    return is_offset ? given + make_index(at[1]) : given;
  });
  const int result = graph.reshaped(rotated(graph, by_tokens, angles, op.integer("interleaved", 0) != 0), shape);
  return {op.rank() == 3 ? graph.reshaped(result, op.lengths()) : graph.transposed(result, {0, 2, 1, 3})};
}

/// The queries, keys and values, as [1, positions, heads, width].
std::array<int, 3> heads_of(Operation& op, i64 heads, i64 groups) {
  require(op.rank() == 3 && groups > 0 && heads > 0 && heads % groups == 0,
          "it needs queries of rank 3, in whole groups of heads");
  const bool is_packed = !op.has(1);
  const i64 columns = fixed_length(op.lengths()[2], "the width of its queries");
  const i64 all_heads = is_packed ? checked_add(heads, checked_mul(groups, 2)) : heads;
  require(columns % all_heads == 0, "its {} columns do not make {} heads", columns, all_heads);
  const i64 width = columns / all_heads;
  std::array<int, 3> parts{};
  for (int part = 0; part < 3; ++part) {
    const i64 count = part == 0 ? heads : groups;
    const i64 first = part == 0 ? 0 : heads + (part - 1) * groups;
    const int flat = is_packed ? columns_of(op.graph, op.input(0), first * width, count * width) : op.input(part);
    parts[part] = op.graph.reshaped(flat, {1, op.lengths()[1], count, width});
  }
  return parts;
}

// Its inputs 5 and 6 give the lengths, which a decoder knows.
Results group_query_attention(Operation& op) {
  Graph& graph = op.graph;
  const Decoder* decoder = op.state.decoder;
  if (!decoder) throw Unsupported("without --context");
  constexpr int tables = 7;
  constexpr int positions = 9;
  if (std::ranges::any_of(part_of(op.inputs, positions + 1), [](int id) { return id >= 0; }) || op.wants(3) ||
      op.integer("smooth_softmax", 0) > 0 || op.integer("qk_output", 0) != 0 || op.integer("causal", 1) == 0)
    throw Unsupported("with a bias, a sink, norms, a quantised cache, its scores as a result, or no causal mask");
  const i64 heads = op.integer("num_heads", 0);
  const i64 groups = op.integer("kv_num_heads", 0);
  auto [queries, keys, values] = heads_of(op, heads, groups);
  const Index width = graph[queries].lengths()[3];
  const bool is_interleaved = op.integer("rotary_interleaved", 0) != 0;
  if (op.integer("do_rotary", 0) != 0) {
    const Angles angles = angles_of(op, tables, {1, decoder->tokens}, [&](const Indices& at) {
      return op.has(positions) ? make_cast(Type::i64, graph.broadcast(op.input(positions), at))
                               : make_index(decoder->past + at[1]);
    });
    require(op.shape(tables)[0] >= decoder->context, "its angles are for {} positions, so --context can be no more",
            op.shape(tables)[0]);
    for (int* id : {&queries, &keys}) *id = rotated(graph, *id, angles, is_interleaved);
  }
  const Lengths cached{1, groups, decoder->tokens, width};
  const Results present{0, graph.append(op.input(3), keys, cached), graph.append(op.input(4), values, cached)};

  // Each group is a batch with one head of keys, so its queries share those without a division in any index.
  const auto by_groups = [&](int id) { return graph.transposed(id, {1, 0, 2, 3}); };
  const Lengths grouped{decoder->tokens, groups, heads / groups, width};
  Attention attention{graph.transposed(graph.reshaped(queries, grouped), {1, 2, 0, 3}), by_groups(present[1]),
                      by_groups(present[2]), op.real("scale", 0), op.real("softcap", 0)};
  const i64 window = std::min(op.integer("local_window_size", -1), limits::index_magnitude);
  attention.masked = [&](const Expr& score, const Indices& at) {
    const Index distance = decoder->past + at[2] - at[3];
    std::vector<Condition> conditions{{distance}};
    if (window > 0) conditions.push_back({window - 1 - distance});
    return make_guarded(conditions, score, make_real(score->type, -HUGE_VAL));
  };
  const int mixed = graph.transposed(attend(graph, attention)[0], {2, 0, 1, 3});
  return {graph.reshaped(mixed, {1, decoder->tokens, width * heads}), present[1], present[2]};
}

}  // namespace

Lowerings grouped_attention_operators() {
  return {{"com.microsoft.GroupQueryAttention", group_query_attention},
          {"com.microsoft.RotaryEmbedding", runtime_rotary_embedding}};
}

}  // namespace hone::model
