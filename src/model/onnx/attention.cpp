#include "model/onnx/attention.h"

/// Attention as ONNX and ONNX Runtime define it. Each form becomes the plain statements, and the search fuses
/// those.
namespace hone::model {

Results attend(Graph& graph, const Attention& given) {
  const Lengths q = graph[given.queries].lengths();
  const Lengths k = graph[given.keys].lengths();
  const Lengths v = graph[given.values].lengths();
  require(q.size() == 4 && k.size() == 4 && v.size() == 4 && is_float(graph[given.queries].type),
          "it needs floats, in heads");
  const i64 heads = fixed_length(q[1], "its number of heads");
  const i64 groups = fixed_length(k[1], "its number of heads");
  require(groups > 0 && heads >= groups && heads % groups == 0 && same_lengths({q[0], q[3]}, {k[0], k[3]}) &&
              same_lengths(part_of(k, 0, 3), part_of(v, 0, 3)),
          "queries of [{}], keys of [{}] and values of [{}] do not fit each other", graph.text_of(q),
          graph.text_of(k), graph.text_of(v));
  const double scale = given.scale != 0 ? given.scale : 1 / std::sqrt(fixed_length(q[3], "the width of its heads"));
  const Lengths shape{q[0], q[1], q[2], k[2]};
  const int products = graph.reduce(
      Reducer::sum, shape, {q[3]},
      [&](const Indices& at, const Indices& over) {
        return graph.read(given.queries, {at[0], at[1], at[2], over[0]}) *
               graph.read(given.keys, {at[0], at[1] / (heads / groups), at[3], over[0]});
      },
      Value::Kind::anchor);
  const int scaled = apply_to(graph, products, [&](const Expr& x) { return x * scale; });
  const int capped = given.cap == 0 ? scaled : apply_to(graph, scaled, [&](const Expr& x) {
    return given.cap * applied(Op::tanh, x / given.cap);
  });
  const int masked =
      graph.define(shape, [&](const Indices& at) { return given.masked(graph.read(capped, at), at); });
  int top = reduce_along(graph, Reducer::max, masked, {3});
  if (given.may_have_empty_rows)
    top = apply_to(graph, top, [](const Expr& x) { return applied(Op::max, x, -largest_finite(x->type)); });
  const int powers = shifted_powers(graph, masked, top);
  const int factors = apply_to(graph, reduce_along(graph, Reducer::sum, powers, {3}),
                               [](const Expr& x) { return select(equal(x, 0), 0, 1 / x); });
  const int mixed = graph.reduce(
      Reducer::sum, {q[0], q[1], q[2], v[3]}, {k[2]},
      [&](const Indices& at, const Indices& over) {
        return graph.read(powers, {at[0], at[1], at[2], over[0]}) *
               graph.read(given.values, {at[0], at[1] / (heads / groups), over[0], at[3]});
      },
      Value::Kind::anchor);
  const auto normalised = [&](int id) {
    return combine(graph, {id, factors}, [](Elements x) { return x[0] * x[1]; });
  };
  return {normalised(mixed), scaled, capped, masked, normalised(powers)};
}

int in_heads(Graph& graph, int id, i64 heads) {
  const Lengths shape = graph[id].lengths();
  if (shape.size() == 4) return id;
  require(shape.size() == 3 && heads > 0, "it needs inputs of rank 3 and a number of heads, or inputs of rank 4");
  return graph.transposed(graph.reshaped(id, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

int heads_joined(Graph& graph, int id) {
  const Lengths shape = graph[id].lengths();
  return graph.reshaped(graph.transposed(id, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

int columns_of(Graph& graph, int id, i64 first, i64 count) {
  Lengths shape = graph[id].lengths();
  require(!shape.empty() && count > 0 && first + count <= graph[id].shape.back(),
          "its weights or biases are too few");
  shape.back() = count;
  return graph.define(shape, [&](Indices at) {
    at.back() = at.back() + first;
    return graph.read(id, at);
  });
}

namespace {

/// Puts the keys and values of earlier calls in front, and gives their number.
Index add_past(Operation& op, Attention& attention, int first_input) {
  if (!op.has(first_input)) return 0;
  for (int input = first_input; int* id : {&attention.keys, &attention.values}) {
    Lengths past = op.lengths(input);
    if (past.size() == 4) past[2] = op.graph[*id].lengths()[2];
    require(same_lengths(past, op.graph[*id].lengths()), "its past does not fit its keys and values");
    *id = concatenate(op.graph, {op.input(input++), *id}, 2);
  }
  return op.lengths(first_input)[2];
}

void require_broadcasts(const Graph& graph, const Lengths& mask, const Attention& attention) {
  const Lengths scores =
      joined(part_of(graph[attention.queries].lengths(), 0, 3), {graph[attention.keys].lengths()[2]});
  require(same_lengths(broadcast_shape(graph, scores, mask), scores), "a mask of [{}] does not fit its scores",
          graph.text_of(mask));
}

Results standard_attention(Operation& op) {
  Graph& graph = op.graph;
  op.attribute("softmax_precision");
  const i64 key_heads = op.integer("kv_num_heads", 0);
  Attention attention{in_heads(graph, op.input(0), op.integer("q_num_heads", 0)),
                      in_heads(graph, op.input(1), key_heads), in_heads(graph, op.input(2), key_heads),
                      op.real("scale", 0), op.real("softcap", 0)};
  const Index past = add_past(op, attention, 4);
  const Index keys = graph[attention.keys].lengths()[2];
  const i64 left = std::min(op.integer("left_window_size", -1), limits::index_magnitude);
  i64 right = std::min(op.integer("right_window_size", -1), limits::index_magnitude);
  if (op.integer("is_causal", 0) != 0) right = 0;
  // A mask may leave out the last keys.
  const Index covered =
      op.has(3) && op.rank(3) > 0 && op.lengths(3).back() != Index(1) ? op.lengths(3).back() : keys;
  if (op.has(3)) require_broadcasts(graph, joined(part_of(op.lengths(3), 0, op.rank(3) - 1), {1}), attention);
  require(is_not_negative(keys - covered, "its mask is as long as its keys"), "its mask is longer than its keys");
  require(!op.has(6) || same_lengths(op.lengths(6), {op.lengths()[0]}),
          "it needs one count of keys for each sequence");

  attention.may_have_empty_rows = op.has(3) || op.has(6) || left >= 0;
  attention.masked = [&](Expr score, const Indices& at) {
    const Expr nothing = make_real(score->type, -HUGE_VAL);
    if (op.has(3)) {
      const Expr mask = graph.broadcast(op.input(3), at);
      score = mask->type == Type::u8 ? select(is_set(mask), score, nothing) : score + make_cast(score->type, mask);
    }
    std::vector<Condition> conditions{{covered - 1 - at[3]}};
    // Each of these, with the query's offset added `sign` times, is not negative for a key that is seen.
    std::vector<std::pair<Index, i64>> window;
    if (right >= 0) window.emplace_back(at[2] + right - at[3], 1);
    if (left >= 0) window.emplace_back(at[3] + left - at[2], -1);
    if (!op.has(6)) {
      for (const auto& [room, sign] : window) conditions.push_back({room + past * sign});
      return make_guarded(conditions, score, nothing);
    }
    const Expr valid = make_cast(Type::i64, graph.read(op.input(6), {at[0]}));
    const Expr offset = valid - make_length(graph[attention.queries].lengths()[2]);
    Expr is_seen = less(make_index(at[3]), valid);
    for (const auto& [room, sign] : window)
      is_seen = both(is_seen, less(-1, sign > 0 ? make_index(room) + offset : make_index(room) - offset));
    return make_guarded(conditions, select(is_seen, score, nothing), nothing);
  };
  const Results parts = attend(graph, attention);
  const i64 shown = op.integer("qk_matmul_output_mode", 0);
  require(is_position(shown, part_of(parts, 1)), "there is no qk_matmul_output_mode {}", shown);
  return {op.rank() == 3 ? heads_joined(graph, parts[0]) : parts[0], attention.keys, attention.values,
          parts[1 + shown]};
}

/// The rest of ONNX Runtime's two forms. `mask` and `bias` are the positions of those inputs.
Results runtime_attention(Operation& op, Attention attention, const Index& past, int mask, int bias) {
  Graph& graph = op.graph;
  attention.scale = op.real("scale", 0);
  const double filler = op.real("mask_filter_value", -10000);
  const bool is_causal = op.integer("unidirectional", 0) != 0;
  if (op.has(bias)) require_broadcasts(graph, op.lengths(bias), attention);
  if (op.has(mask)) {
    const Lengths shape = op.lengths(mask);
    if (shape.empty() || shape.size() > 3 || !same_length(shape[0], op.lengths()[0]))
      throw Unsupported("with a mask of that shape");
    require_broadcasts(graph, joined({shape[0]}, Lengths(4 - shape.size(), 1), part_of(shape, 1)), attention);
  }
  attention.masked = [&](Expr score, const Indices& at) {
    if (op.has(bias)) score = score + graph.broadcast(op.input(bias), at);
    if (op.has(mask)) {
      // One of rank 1 counts the keys that each sequence has.
      const Expr given = graph.broadcast(op.input(mask), joined({at[0]}, part_of(at, 5 - op.rank(mask))));
      score = select(less(op.rank(mask) == 1 ? Term(make_cast(given->type, make_index(at[3]))) : Term(0), given),
                     score, score + filler);
    }
    return is_causal ? make_guarded({{at[2] + past - at[3]}}, score, make_real(score->type, -HUGE_VAL)) : score;
  };
  return {heads_joined(graph, attend(graph, attention)[0]), attention.keys, attention.values};
}

int with_part_of_bias(Operation& op, int id, int bias, i64 first) {
  if (!op.has(bias) || op.graph[id].rank() != 3) return id;
  return combine(op.graph, {id, columns_of(op.graph, op.input(bias), first, op.graph[id].shape[2])},
                 [](Elements x) { return x[0] + x[1]; });
}

Results projected_attention(Operation& op) {
  if (op.has(4) || op.wants(1) || op.integer("do_rotary", 0) != 0)
    throw Unsupported("with a past or with rotary positions");
  require(op.rank(1) == 2, "its weights are not a matrix");
  const Shape widths = op.integers("qkv_hidden_sizes", Shape(3, op.shape(1)[1] / 3));
  require(widths.size() == 3, "it needs three hidden sizes");
  std::vector<int> parts;
  for (i64 first = 0; const i64 width : widths) {
    const int product = multiply(op.graph, op.input(0), columns_of(op.graph, op.input(1), first, width));
    parts.push_back(in_heads(op.graph, with_part_of_bias(op, product, 2, first), op.integer("num_heads", 0)));
    first += width;
  }
  return runtime_attention(op, {parts[0], parts[1], parts[2]}, 0, 3, 5);
}

Results multi_head_attention(Operation& op) {
  if (!op.has(2) || op.has(8) || op.has(9)) throw Unsupported("with packed inputs or a shared cache");
  require(op.rank() == 3, "its queries are not of rank 3");
  const auto part = [&](int input) {
    return in_heads(op.graph, with_part_of_bias(op, op.input(input), 3, input * op.graph[op.input(0)].shape[2]),
                    op.integer("num_heads", 0));
  };
  Attention attention{part(0), part(1), part(2)};
  const Index past = add_past(op, attention, 6);
  return runtime_attention(op, attention, past, 4, 5);
}

Results rotary_embedding(Operation& op) {
  Graph& graph = op.graph;
  const int x = in_heads(graph, op.input(0), op.integer("num_heads", 0));
  const i64 width = fixed_length(graph[x].lengths()[3], "the width of its heads");
  const i64 turned = op.integer("rotary_embedding_dim", 0) == 0 ? width : op.integer("rotary_embedding_dim", 0);
  const bool is_interleaved = op.integer("interleaved", 0) != 0;
  const i64 pairs = turned / 2;
  require(pairs > 0 && turned % 2 == 0 && turned <= width && same_lengths(op.lengths(1), op.lengths(2)) &&
              op.rank(1) == (op.has(3) ? 2 : 3) && op.graph[op.input(1)].shape.back() >= pairs,
          "its caches do not fit the {} elements that it turns", turned);
  const int result = graph.define(graph[x].lengths(), [&](const Indices& at) {
    const Index pair = is_interleaved ? at[3] / 2 : at[3] % pairs;
    const auto cached = [&](int input) {
      if (!op.has(3)) return graph.broadcast(op.input(input), {at[0], at[2], pair});
      return graph.gathered(op.input(input), {0, pair}, 0,
                            make_cast(Type::i64, graph.broadcast(op.input(3), {at[0], at[2]})));
    };
    const auto member = [&](i64 side) {
      return graph.read(x, {at[0], at[1], at[2], is_interleaved ? pair * 2 + side : pair + side * pairs});
    };
    const Condition is_second{is_interleaved ? at[3] % 2 - 1 : at[3] - pairs};
    const Expr rotated = make_guarded({is_second}, cached(2) * member(0) + cached(1) * member(1),
                                      cached(1) * member(0) - cached(2) * member(1));
    return make_guarded({{Index(turned - 1) - at[3]}}, rotated, graph.read(x, at));
  });
  return {op.rank() == 3 ? heads_joined(graph, result) : result};
}

}  // namespace

Lowerings attention_operators() {
  return {{"Attention", standard_attention},
          {"RotaryEmbedding", rotary_embedding},
          {"com.microsoft.Attention", projected_attention},
          {"com.microsoft.MultiHeadAttention", multi_head_attention}};
}

}  // namespace hone::model
