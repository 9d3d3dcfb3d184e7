#include "model/onnx/formulas.h"

/// Operators that read an image at the points of a grid, whose coordinates run from -1 to 1.
namespace hone::model {
namespace {

/// Of the cubic kernel, as in ONNX and PyTorch.
constexpr double cubic_sharpness = -0.75;

Expr cubic_weight(const Expr& distance) {
  const Expr x = applied(Op::abs, distance);
  constexpr double a = cubic_sharpness;
  return select(less(1, x), ((a * x - 5 * a) * x + 8 * a) * x - 4 * a, ((a + 2) * x - (a + 3)) * x * x + 1);
}

Expr reflected_place(const Expr& place, const Index& length, bool aligns_corners) {
  const Expr period = make_length(aligns_corners ? length * 2 - 2 : length * 2);
  const Expr within = applied(Op::mod, place, applied(Op::max, period, 1));
  return applied(Op::min, within, aligns_corners ? period - within : period - 1 - within);
}

Results grid_sample(Operation& op) {
  Graph& graph = op.graph;
  const int rank = op.rank() - 2;
  require(rank > 0 && op.rank(1) == rank + 2 &&
              same_lengths({op.lengths(1)[0], op.lengths(1).back()}, {op.lengths()[0], rank}) &&
              is_float(op.type()) && is_float(op.type(1)),
          "its grid does not fit its image, or one is not of floats");
  const std::string mode = op.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = op.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns_corners = op.integer("align_corners", 0) != 0;
  const i64 taps = mode == "nearest" ? 1 : mode.ends_with("cubic") ? 4 : 2;
  const Lengths points = part_of(op.lengths(1), 0, rank + 1);

  // For each axis, the place and the weight of each tap. The grid lists the last axis first.
  std::vector<std::pair<int, int>> tables;
  for (int axis = 0; axis < rank; ++axis) {
    const Index length = op.lengths()[axis + 2];
    const Expr size = make_cast(op.type(1), make_length(length));
    const int centres = graph.define(points, [&](const Indices& at) {
      const Expr x = graph.read(op.input(1), joined(at, {rank - 1 - axis}));
      return aligns_corners ? (x + 1) / 2 * (size - 1) : ((x + 1) * size - 1) / 2;
    });
    const auto centre = [&](const Indices& at) { return graph.read(centres, part_of(at, 0, rank + 1)); };
    const auto tap = [&](const Indices& at) {
      return applied(taps == 1 ? Op::round : Op::floor, centre(at)) +
             make_cast(op.type(1), make_index(at.back() - (taps - 1) / 2));
    };
    const int places = graph.define(joined(points, {taps}), [&](const Indices& at) {
      const Expr place = make_cast(Type::i64, tap(at));
      return padding == "reflection" ? reflected_place(place, length, aligns_corners) : place;
    });
    const int weights = graph.define(joined(points, {taps}), [&](const Indices& at) {
      const Expr distance = centre(at) - tap(at);
      const Expr weight = taps == 1   ? make_integer(op.type(1), 1)
                          : taps == 2 ? 1 - applied(Op::abs, distance)
                                      : cubic_weight(distance);
      return make_cast(
          op.type(), padding == "zeros" ? select(both(less(-1, tap(at)), less(tap(at), size)), weight, 0) : weight);
    });
    tables.emplace_back(places, weights);
  }
  const Lengths result = joined(part_of(op.lengths(), 0, 2), part_of(points, 1));
  return {graph.reduce(Reducer::sum, result, Lengths(rank, taps), [&](const Indices& at, const Indices& over) {
    std::vector<Expr> subscripts{make_index(at[0]), make_index(at[1])};
    Expr weight;
    for (int axis = 0; axis < rank; ++axis) {
      const Indices tap = joined({at[0]}, part_of(at, 2), {over[axis]});
      subscripts.push_back(graph.read(tables[axis].first, tap));
      weight = weight ? weight * graph.read(tables[axis].second, tap) : graph.read(tables[axis].second, tap);
    }
    return select(equal(weight, 0), 0, weight * graph.gathered(op.input(0), subscripts));
  })};
}

Results affine_grid(Operation& op) {
  const Lengths size = op.known_lengths(1);
  const int rank = count_of(size) - 2;
  require(rank > 0 && is_float(op.type()) && same_lengths(op.lengths(), {size[0], rank, rank + 1}),
          "its matrices do not fit its size");
  const bool aligns_corners = op.integer("align_corners", 0) != 0;
  return {op.graph.define(joined({size[0]}, part_of(size, 2), {rank}), [&](const Indices& at) {
    const auto entry = [&](int column) { return op.graph.read(op.input(0), {at[0], at.back(), column}); };
    Expr sum = entry(rank);
    for (int axis = 0; axis < rank; ++axis) {
      const Expr length = make_cast(op.type(), make_length(size[axis + 2]));
      const Expr twice = make_cast(op.type(), make_index(at[axis + 1] * 2));
      sum = sum + entry(rank - 1 - axis) *
                      ((aligns_corners ? twice / applied(Op::max, length - 1, 1) : (twice + 1) / length) - 1);
    }
    return sum;
  })};
}

}  // namespace

Lowerings sampling_operators() { return {{"AffineGrid", affine_grid}, {"GridSample", grid_sample}}; }

}  // namespace hone::model
