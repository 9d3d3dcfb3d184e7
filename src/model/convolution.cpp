#include "model/convolution.h"

#include <cmath>

#include "kernel/anchors.h"
#include "model/quantized.h"
#include "model/terms.h"

namespace hone::model {
namespace {

using Kind = Value::Kind;

/// Winograd's F(m, 3) gives m results from m + 2 products. Its matrices come from interpolating at 0, 1, -1, (2,
/// -2) and infinity.
struct Transforms {
  i64 tile;
  std::vector<float> input;   ///< [m + 2, m + 2]
  std::vector<float> filter;  ///< [m + 2, 3]
  std::vector<float> output;  ///< [m, m + 2]
};

Transforms transforms_for(i64 tile) {
  const std::vector<double> points = part_of<double>({0, 1, -1, 2, -2}, 0, static_cast<int>(tile) + 1);
  Transforms made{tile};
  // Row n of the input's matrix is the polynomial with a root at every point but the nth.
  for (size_t row = 0; row <= points.size(); ++row) {
    std::vector<double> polynomial(tile + 2);
    polynomial[0] = 1;
    double at_own_point = 1;
    for (size_t other = 0; other < points.size(); ++other) {
      if (other == row) continue;
      for (i64 power = tile + 1; power >= 0; --power)
        polynomial[power] = (power > 0 ? polynomial[power - 1] : 0) - points[other] * polynomial[power];
      if (row < points.size()) at_own_point *= points[row] - points[other];
    }
    made.input.insert(made.input.end(), polynomial.begin(), polynomial.end());
    for (int power = 0; power < 3; ++power)
      made.filter.push_back(static_cast<float>(row < points.size() ? std::pow(points[row], power) / at_own_point
                                               : power == 2        ? 1
                                                                   : 0));
  }
  for (int power = 0; power < tile; ++power) {
    for (const double point : points) made.output.push_back(static_cast<float>(std::pow(point, power)));
    made.output.push_back(power == tile - 1 ? 1 : 0);
  }
  return made;
}

/// The tile with the least estimated cycles of one core, or 1 for the plain sum.
i64 best_tile(const Shape& result, i64 channels, int lanes) {
  constexpr double weight_cycles = 1;         // To stream one from memory, which goes on beside the arithmetic.
  constexpr double transformed_cycles = 0.7;  // To make, store and load one value of a transformed tile.
  const auto pairs = static_cast<double>(channels * result[3]);
  const auto cycles = [&](i64 tile) {
    const auto products = static_cast<double>((tile + 2) * (tile + 2));
    const auto tiles = static_cast<double>(result[0] * ceil_div(result[1], tile) * ceil_div(result[2], tile));
    const double arithmetic = pairs * products * tiles / (2 * lanes);
    const double streaming = pairs * products * weight_cycles;
    const double transforming =
        tile == 1 ? 0 : tiles * products * static_cast<double>(channels + result[3]) * transformed_cycles;
    return std::max(arithmetic, streaming) + 0.2 * std::min(arithmetic, streaming) + transforming;
  };
  return std::ranges::min({i64{1}, i64{2}, i64{4}}, {}, cycles);
}

int convolve_by_winograd(Graph& graph, int image, int filter, const Window& window, const Lengths& result,
                         const Transforms& transforms) {
  const i64 tile = transforms.tile;
  const i64 span = tile + 2;
  const Index& batch = result[0];
  const Index down = steps_in(result[1], tile);
  const Index across = steps_in(result[2], tile);
  const i64 channels = graph[image].shape[3];
  const i64 outputs = result[3].constant();
  const int to_input = graph.constant(Type::f32, {span, span}, transforms.input);
  const int to_filter = graph.constant(Type::f32, {span, 3}, transforms.filter);
  const int to_output = graph.constant(Type::f32, {tile, span}, transforms.output);
  const auto sum = [&](Kind kind, const Lengths& shape, i64 extent,
                       const std::function<Expr(const Indices&, const Index&)>& term) {
    return graph.reduce(
        Reducer::sum, shape, {extent}, [&](const Indices& at, const Indices& over) { return term(at, over[0]); },
        kind);
  };
  // The products have one axis for all tiles, unless finding a tile's place would divide by a run-time size.
  const Lengths grid{batch, down, across};
  const Lengths tile_axes = are_fixed(grid) ? Lengths{elements_in(grid)} : grid;
  const int taps = graph.define({3, 3, channels, outputs}, [&](const Indices& at) {
    return graph.read(filter, {at[3], at[2], at[0], at[1]});
  });
  const int filters = graph.reduce(
      Reducer::sum, {span, span, channels, outputs}, {3, 3}, [&](const Indices& at, const Indices& over) {
        return graph.read(to_filter, {at[0], over[0]}) * graph.read(to_filter, {at[1], over[1]}) *
               make_load(Type::f32, taps, {over[0], over[1], at[2], at[3]});
      });

  graph.origin.label = "winograd_in";
  const int rows = sum(
      Kind::part, {batch, down, span, across * tile + 2, channels}, span, [&](const Indices& at, const Index& k) {
        const Indices from{at[0], at[1] * tile + k - window.before[0], at[3] - window.before[1], at[4]};
        return graph.read(to_input, {at[2], k}) * graph.padded(image, from, make_real(Type::f32, 0));
      });
  const int tiles =
      sum(Kind::anchor, {span, span, batch, down, across, channels}, span, [&](const Indices& at, const Index& k) {
        return graph.read(to_input, {at[1], k}) * graph.read(rows, {at[2], at[3], at[0], at[4] * tile + k, at[5]});
      });
  graph.origin.label = "winograd";
  const int products = sum(
      Kind::anchor, joined({span, span}, tile_axes, {outputs}), channels, [&](const Indices& at, const Index& c) {
        const Indices place = reindexed(part_of(at, 2, count_of(at) - 1), tile_axes, grid).value();
        return graph.read(tiles, joined({at[0], at[1]}, place, {c})) *
               graph.read(filters, {at[0], at[1], c, at.back()});
      });
  graph.origin.label = "winograd_out";
  const int halves =
      sum(Kind::part, {batch, down, tile, across, span, outputs}, span, [&](const Indices& at, const Index& k) {
        return graph.read(to_output, {at[2], k}) *
               graph.read(products,
                          joined({k, at[4]}, reindexed({at[0], at[1], at[3]}, grid, tile_axes).value(), {at[5]}));
      });
  return sum(Kind::anchor, result, span, [&](const Indices& at, const Index& k) {
    return graph.read(to_output, {at[2] % tile, k}) *
           graph.read(halves, {at[0], at[1] / tile, at[1] % tile, at[2] / tile, k, at[3]});
  });
}

}  // namespace

Indices Window::input_at(const Indices& at, const Indices& over) const {
  Indices from{at[0]};
  for (size_t dim = 0; dim < size.size(); ++dim)
    from.push_back(at[dim + 1] * strides[dim] + over[dim] * dilations[dim] - before[dim]);
  return from;
}

int channels_last(Graph& graph, int id) {
  std::vector<int> order = numbers_below(graph[id].rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return graph.transposed(id, order);
}

int channels_first(Graph& graph, int id) {
  std::vector<int> order = numbers_below(graph[id].rank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return graph.transposed(id, order);
}

int convolve(Graph& graph, int image, int filter, const Window& window, i64 groups, int lanes) {
  const i64 outputs = graph[filter].shape[0];
  const i64 channels = graph[filter].shape[1];
  const Lengths result = joined({graph[image].lengths()[0]}, window.places, {outputs});
  const Shape usual =
      mapped(result, [&](const Index& length) { return value_at(length, sizes_along(graph.sizes, 0.5)); });
  const Shape ones{1, 1};
  if (lanes > 0 && groups == 1 && graph[image].type == Type::f32 && graph[filter].is_constant &&
      !quantized_in(graph[filter]) && window.size == Shape{3, 3} && window.strides == ones &&
      window.dilations == ones && product_of(usual) * channels > 0) {
    if (const i64 tile = best_tile(usual, channels, lanes); tile > 1)
      return convolve_by_winograd(graph, image, filter, window, result, transforms_for(tile));
  }
  return sum_of_products(
      graph, result, lengths_of(joined(window.size, {channels})), [&](const Indices& at, const Indices& over) {
        const Index channel = at.back() / std::max<i64>(1, outputs / groups) * channels + over.back();
        return graph.padded(image, joined(window.input_at(at, over), {channel}),
                            make_integer(graph[image].type, 0)) *
               graph.read(filter, joined({at.back(), over.back()}, part_of(over, 0, count_of(over) - 1)));
      });
}

}  // namespace hone::model
