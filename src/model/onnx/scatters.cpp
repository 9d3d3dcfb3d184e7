#include "model/onnx/formulas.h"

/// Operators that put elements at places that depend on data, or find such places.
namespace hone::model {
namespace {

/// Combines each element of the updates, which have those `ranges`, with the element of the data at `place`.
Results scatter_updates(Operation& op, const Lengths& ranges,
                        const std::function<std::vector<Expr>(const Indices& over)>& place) {
  static const std::map<std::string, Reducer> reducers{{"none", Reducer::none},   {"add", Reducer::sum},
                                                       {"mul", Reducer::prod},    {"max", Reducer::maximum},
                                                       {"min", Reducer::minimum}, {"mean", Reducer::sum}};
  Graph& graph = op.graph;
  const std::string reduction = op.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  const bool is_any = reduction == "add" && op.state.booleans.contains(op.input_name(0));
  const auto scatter = [&](int base, const std::function<Expr(const Expr&)>& convert) {
    return graph.scatter(base, is_any ? Reducer::max : reducers.at(reduction), ranges, [&](const Indices& over) {
      return std::pair(place(over), convert(graph.read(op.input(2), over)));
    });
  };
  if (reduction != "mean") return {scatter(op.input(0), std::identity())};

  // The data counts as one of the values, and the sum is wide so that it overflows no sooner than the mean.
  const Type wide = is_float(op.type()) ? Type::f64 : Type::i64;
  const auto widen = [&](const Expr& x) { return make_cast(wide, x); };
  const auto one = [&](const auto&) { return widen(make_integer(Type::i64, 1)); };
  return {combine(
      graph, {scatter(apply_to(graph, op.input(0), widen), widen), scatter(graph.define(op.lengths(), one), one)},
      [&](Elements x) { return make_cast(op.type(), x[0] / x[1]); })};
}

Results scatter_elements(Operation& op) {
  const int axis = Operation::axis(op.integer("axis", 0), op.rank());
  require(op.rank(1) == op.rank() && same_lengths(op.lengths(1), op.lengths(2)),
          "its indices fit neither its data nor its updates");
  return scatter_updates(op, op.lengths(1), [&](const Indices& over) {
    std::vector<Expr> subscripts = mapped(over, make_index);
    subscripts[axis] = position_in(op.lengths()[axis], op.graph.read(op.input(1), over));
    return subscripts;
  });
}

Results scatter_slices(Operation& op) {
  require(op.rank(1) > 0, "its indices are a scalar");
  const int listed = op.rank(1) - 1;
  const i64 parts = fixed_length(op.lengths(1).back(), "the last dimension of its indices");
  require(parts <= op.rank(), "its indices have more parts than its data has dimensions");
  const int picked = static_cast<int>(parts);
  const Lengths ranges = joined(part_of(op.lengths(1), 0, listed), part_of(op.lengths(), picked));
  require(same_lengths(ranges, op.lengths(2)), "its updates are not of [{}]", op.graph.text_of(ranges));
  return scatter_updates(op, ranges, [&](const Indices& over) {
    const auto subscript = [&](int dim) {
      if (dim >= picked) return make_index(over[listed + dim - picked]);
      return position_in(op.lengths()[dim], op.graph.read(op.input(1), joined(part_of(over, 0, listed), {dim})));
    };
    return mapped(numbers_below(op.rank()), subscript);
  });
}

Results one_hot(Operation& op) {
  const Lengths depth = op.known_lengths(1);
  require(depth.size() == 1 && op.graph[op.input(2)].elements() == 2 && op.rank(2) == 1,
          "it needs one depth and two values");
  const int axis = Operation::axis(op.integer("axis", -1), op.rank() + 1);
  return {op.graph.define(
      joined(part_of(op.lengths(), 0, axis), depth, part_of(op.lengths(), axis)), [&](const Indices& at) {
        const Expr given =
            make_cast(Type::i64, op.graph.read(op.input(0), joined(part_of(at, 0, axis), part_of(at, axis + 1))));
        return select(equal(position_in(depth[0], given), make_index(at[axis])), op.graph.read(op.input(2), {1}),
                      op.graph.read(op.input(2), {0}));
      })};
}

/// Each step finds the best of the elements that rank after the one before. So its time grows with k times the
/// length. Equal elements rank by their positions, and a NaN ranks as infinity.
Results top_k(Operation& op) {
  Graph& graph = op.graph;
  const int axis = Operation::axis(op.integer("axis", -1), op.rank());
  const bool largest = op.integer("largest", 1) != 0;
  op.attribute("sorted");
  const Lengths count = op.has(1) ? op.known_lengths(1) : Lengths{op.integer("k", 0)};
  const Index length = op.lengths()[axis];
  require(count.size() == 1 && is_not_negative(length - count[0], "its axis has k elements"),
          "it needs one k, which is at most the length of its axis");
  const Type narrow = extent_of(length) <= INT32_MAX ? Type::i32 : Type::i64;
  const Reducer extreme = largest ? Reducer::max : Reducer::min;
  const Lengths shape = joined(count, part_of(op.lengths(), 0, axis), part_of(op.lengths(), axis + 1));

  const auto key = [&](const Indices& at, const Expr& position) {
    const Expr x =
        graph.gathered(op.input(0), joined(part_of(at, 1, axis + 1), {0}, part_of(at, axis + 1)), axis, position);
    return is_float(x->type) ? select(equal(x, x), x, HUGE_VAL) : x;
  };
  const int found = graph.recur(narrow, shape, [&](int state) {
    const int before = graph.define(shape, [&](Indices at) {
      at[0] = at[0] - 1;
      return graph.padded(state, at, make_integer(narrow, -1));
    });
    const int bound = graph.define(
        shape, [&](const Indices& at) { return key(at, make_cast(Type::i64, graph.read(before, at))); });
    const auto is_left = [&](const Indices& at, const Index& position) {
      const Expr x = key(at, make_index(position));
      const Expr last = graph.read(bound, at);
      const Expr is_later = less(graph.read(before, at), make_cast(narrow, make_index(position)));
      return either(either(less(graph.read(before, at), 0), largest ? less(x, last) : less(last, x)),
                    both(equal(x, last), is_later));
    };
    const int best = graph.reduce(extreme, shape, {length}, [&](const Indices& at, const Indices& over) {
      return select(is_left(at, over[0]), key(at, make_index(over[0])), identity_of(extreme, op.type()));
    });
    return graph.reduce(Reducer::min, shape, {length}, [&](const Indices& at, const Indices& over) {
      const Expr is_it = both(is_left(at, over[0]), equal(key(at, make_index(over[0])), graph.read(best, at)));
      return select(is_it, make_cast(narrow, make_index(over[0])), make_cast(narrow, make_length(length - 1)));
    });
  });
  const Lengths result = joined(part_of(op.lengths(), 0, axis), count, part_of(op.lengths(), axis + 1));
  const auto position = [&](const Indices& at) {
    return make_cast(Type::i64, graph.read(found, joined({at[axis]}, part_of(at, 0, axis), part_of(at, axis + 1))));
  };
  return {
      graph.define(result, [&](const Indices& at) { return graph.gathered(op.input(0), at, axis, position(at)); }),
      graph.define(result, position)};
}

}  // namespace

Lowerings scatter_operators() {
  return {
      {"OneHot", one_hot}, {"ScatterElements", scatter_elements}, {"ScatterND", scatter_slices}, {"TopK", top_k}};
}

}  // namespace hone::model
