#include <fmt/ranges.h>

#include "model/convolution.h"
#include "model/onnx/operation.h"
#include "model/quantized.h"

/// Convolutions and pools. They work with the channels last, and give a view with them first.
namespace hone::model {
namespace {

constexpr i64 largest_setting = 1 << 20;

Shape setting(Operation& op, const char* name, const Shape& otherwise, i64 least) {
  Shape values = op.integers(name, otherwise);
  require(values.size() == otherwise.size() &&
              std::ranges::all_of(values, [&](i64 value) { return value >= least && value <= largest_setting; }),
          "'{}' needs {} numbers from {} to {}", name, otherwise.size(), least, largest_setting);
  return values;
}

/// With its padding as it is written, and no places yet.
Window written_window(Operation& op, const Shape& size) {
  const int rank = op.rank() - 2;
  require(rank > 0 && count_of(size) == rank, "its input has rank {}, and its window {}", op.rank(), size.size());
  const Lengths pads = lengths_of(setting(op, "pads", Shape(2 * size.size()), 0));
  return {setting(op, "kernel_shape", size, 1), setting(op, "strides", Shape(rank, 1), 1),
          setting(op, "dilations", Shape(rank, 1), 1), part_of(pads, 0, rank), part_of(pads, rank)};
}

std::string padding_mode(Operation& op) {
  return op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}
i64 reach_of(const Window& window, size_t dim) { return (window.size[dim] - 1) * window.dilations[dim] + 1; }

Window sliding_window(Operation& op, const Shape& size, bool rounds_up = false) {
  Window window = written_window(op, size);
  const std::string mode = padding_mode(op);
  for (size_t dim = 0; dim < size.size(); ++dim) {
    const Index length = op.lengths()[dim + 2];
    const i64 stride = window.strides[dim];
    if (mode == "VALID") window.before[dim] = window.after[dim] = 0;
    if (mode.starts_with("SAME")) {
      const Index wanted = (steps_in(length, stride) - 1) * stride + reach_of(window, dim) - length;
      const Index total = clamped_length(wanted, 0, reach_of(window, dim), "it needs padding");
      window.before[dim] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
      window.after[dim] = total - window.before[dim];
    }
    const Index room = length + window.before[dim] + window.after[dim] - reach_of(window, dim);
    Index& places = window.places.emplace_back((rounds_up ? steps_in(room, stride) : room / stride) + 1);
    if (mode.starts_with("SAME") && !places.is_constant()) places = steps_in(length, stride);
    // A window may not start in the padding after the end.
    if (rounds_up && is_not_negative((places - 1) * stride - length - window.before[dim],
                                     "its last window starts in the padding"))
      places = places - 1;
    require(bounds_over_range(places).low > 0, "its window of {} is larger than its input of {}",
            reach_of(window, dim), bounds_over_range(length).low);
  }
  return window;
}

void require_filter(const Operation& op, const Window& window, i64 groups, bool channels_fit) {
  require(channels_fit && window.size == part_of(op.shape(1), 2),
          "a filter of [{}] in {} group(s) does not fit an input of [{}]", fmt::join(op.shape(1), ", "), groups,
          op.graph.text_of(op.lengths()));
}

/// `bias` is -1 if there is none.
int finish(Graph& graph, int sums, int bias) {
  if (bias >= 0) {
    require(graph[bias].shape == Shape{graph[sums].shape.back()},
            "its bias does not have one value for each output channel");
    sums = combine(graph, {sums, bias}, [](const std::vector<Expr>& x) { return x[0] + x[1]; });
  }
  return channels_first(graph, sums);
}

Results conv(Operation& op) {
  const Window window = sliding_window(op, part_of(op.shape(1), 2));
  const i64 groups = op.integer("group", 1);
  require_filter(
      op, window, groups,
      groups > 0 && Index(checked_mul(groups, op.shape(1)[1])) == op.lengths()[1] && op.shape(1)[0] % groups == 0);
  Graph& graph = op.graph;
  const auto convolved = [=, &graph, image = channels_last(graph, op.input(0)), lanes = op.state.lanes](int filter,
                                                                                                        int bias) {
    graph.origin.label = "conv";
    return finish(graph, convolve(graph, image, filter, window, groups, lanes), bias);
  };
  const int filter = op.input(1);
  const int bias = op.has(2) ? op.input(2) : -1;
  const int result = convolved(filter, bias);
  // Weights that are halves or bytes would have to be rounded again, or stored at several times their size.
  if (op.half || quantized_in(graph[filter])) return {result};
  op.state.rescaled[result] = [=, &graph](int scale, int shift) {
    const int scaled = graph.define(graph[filter].lengths(), [&](const Indices& at) {
      return graph.read(filter, at) * graph.read(scale, {at[0]});
    });
    const auto rescale = [](const std::vector<Expr>& x) { return x[0] * x[1] + x[2]; };
    return convolved(scaled, bias < 0 ? shift : combine(graph, {bias, scale, shift}, rescale));
  };
  return {result};
}

Results conv_transpose(Operation& op) {
  Window window = written_window(op, part_of(op.shape(1), 2));
  const int rank = count_of(window.size);
  const i64 groups = op.integer("group", 1);
  require_filter(op, window, groups,
                 groups > 0 && Index(op.shape(1)[0]) == op.lengths()[1] && op.shape(1)[0] % groups == 0);
  const std::string mode = padding_mode(op);
  const Shape extra = setting(op, "output_padding", Shape(rank), 0);
  // It may start with the batch and the channels.
  const int given = count_of(op.integers("output_shape")) == op.rank() ? op.rank() : rank;
  const Shape wanted = part_of(setting(op, "output_shape", Shape(given), 0), given - rank);
  for (int dim = 0; dim < rank; ++dim) {
    const Index length = op.lengths()[dim + 2];
    const Index full = (length - 1) * window.strides[dim] + extra[dim] + reach_of(window, dim);
    const bool is_given = wanted[dim] > 0 || (mode.starts_with("SAME") && length != Index(0));
    const Index places = wanted[dim] > 0 ? wanted[dim] : length * window.strides[dim];
    if (mode == "VALID") window.before[dim] = window.after[dim] = 0;
    if (is_given) {
      const Index total = clamped_length(full - places, 0, full, "it needs padding");
      window.before[dim] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    window.places.push_back(is_given ? places : full - window.before[dim] - window.after[dim]);
  }
  Graph& graph = op.graph;
  const int image = channels_last(graph, op.input(0));
  const i64 channels = op.shape(1)[0] / groups;
  const i64 outputs = std::max<i64>(1, op.shape(1)[1]);
  const Lengths result = joined({op.lengths()[0]}, window.places, {checked_mul(op.shape(1)[1], groups)});
  const int sums = graph.reduce(
      Reducer::sum, result, lengths_of(joined(window.size, {channels})),
      [&](const Indices& at, const Indices& over) {
        const Index channel = at.back() / outputs * channels + over.back();
        Indices from{at[0]};
        std::vector<Condition> hits;
        for (int dim = 0; dim < rank; ++dim) {
          const Index spread = at[dim + 1] + window.before[dim] - over[dim] * window.dilations[dim];
          from.push_back(spread / window.strides[dim]);
          hits.push_back({spread % window.strides[dim], true});
        }
        const Expr zero = make_integer(op.type(), 0);
        return make_guarded(hits, graph.padded(image, joined(from, {channel}), zero), zero) *
               graph.read(op.input(1), joined({channel, at.back() % outputs}, part_of(over, 0, rank)));
      },
      Value::Kind::anchor);
  return {finish(graph, sums, op.has(2) ? op.input(2) : -1)};
}

class Pool {
 public:
  explicit Pool(Operation& op)
      : window(sliding_window(op, op.integers("kernel_shape"), op.integer("ceil_mode", 0) != 0)),
        image(channels_last(op.graph, op.input(0))),
        graph_(op.graph),
        result_(joined({op.lengths()[0]}, window.places, {op.lengths()[1]})) {}

  /// `term` is given the place in the result, and that in the input.
  int reduce(Reducer reducer, const Graph::ReducedTerm& term) const {
    return graph_.reduce(
        reducer, result_, lengths_of(window.size),
        [&](const Indices& at, const Indices& over) {
          return term(at, joined(window.input_at(at, over), {at.back()}));
        },
        Value::Kind::anchor);
  }
  int reduce(Reducer reducer) const {
    return reduce(reducer, [&](const Indices&, const Indices& from) {
      return graph_.padded(image, from, identity_of(reducer, graph_[image].type));
    });
  }

  const Window window;
  const int image;

 private:
  Graph& graph_;
  Lengths result_;
};

/// The same element's position if the dimensions after the batch and the channels are reversed.
Expr counted_by_columns(Expr position, const Shape& shape) {
  const auto number = [](i64 value) { return make_integer(Type::i64, std::max<i64>(value, 1)); };
  Expr reversed = make_integer(Type::i64, 0);
  for (int dim = count_of(shape) - 1; dim >= 2; --dim) {
    reversed = reversed * number(shape[dim]) + applied(Op::mod, position, number(shape[dim]));
    position = position / number(shape[dim]);
  }
  return position * number(product_of(part_of(shape, 2))) + reversed;
}

Results max_pool(Operation& op) {
  const Pool pool(op);
  const bool by_columns = op.integer("storage_order", 0) != 0;
  const int largest = pool.reduce(Reducer::maximum);
  int positions = pool.reduce(Reducer::min, [&](const Indices& at, const Indices& from) {
    const Indices own = joined({from[0], from.back()}, part_of(from, 1, op.rank() - 1));
    const Lengths extents = op.lengths();
    const Expr none = make_length(elements_in(extents));
    const Expr found = select(is_the_extreme(op.graph.read(pool.image, from), op.graph.read(largest, at)),
                              make_index(flatten(own, extents)), none);
    return make_guarded(inside(from, op.graph[pool.image].lengths()), found, none);
  });
  // Of equal elements the first by rows is chosen, in whichever order it is then counted.
  if (by_columns)
    positions = combine(op.graph, {positions},
                        [&](const std::vector<Expr>& x) { return counted_by_columns(x[0], op.shape()); });
  return {channels_first(op.graph, largest), channels_first(op.graph, positions)};
}

/// A positive scale keeps the order of a quantised tensor's codes, so those are pooled as they are.
Results max_pool_of_any(Operation& op) {
  Graph& graph = op.graph;
  const std::optional<Quantized> number = quantized_in(graph[op.input(0)]);
  const Expr scale = number && number->scale && number->stored() ? uniform_value(graph, number->scale) : nullptr;
  const Expr zero = scale ? uniform_value(graph, number->zero) : nullptr;
  if (!number || !zero || !(scale->real > 0) || op.wants(1)) return max_pool(op);
  op.inputs[0] = graph.define(op.lengths(), [&](const Indices&) { return number->stored(); });
  const int codes = max_pool(op)[0];
  return {graph.define(graph[codes].lengths(), [&](const Indices& at) {
    return Quantized{make_cast(Type::i32, graph.read(codes, at)), zero, scale}.value();
  })};
}

Results average_pool(Operation& op) {
  const Pool pool(op);
  const Window& window = pool.window;
  const bool counts_padding = op.integer("count_include_pad", 0) != 0;
  const int rank = count_of(window.size);
  const auto one_if_counted = [&](const Indices& at, const Indices& over) {
    Indices from = part_of(window.input_at(at, over), 1);
    Lengths extents = part_of(op.lengths(), 2);
    for (int dim = 0; dim < rank && counts_padding; ++dim) {
      from[dim] = from[dim] + window.before[dim];
      extents[dim] = extents[dim] + window.before[dim] + window.after[dim];
    }
    return make_guarded(inside(from, extents), make_integer(op.type(), 1), make_integer(op.type(), 0));
  };
  const int counts =
      op.graph.reduce(Reducer::sum, joined({1}, window.places, {1}), lengths_of(window.size), one_if_counted);
  return {channels_first(op.graph, combine(op.graph, {pool.reduce(Reducer::sum), counts},
                                           [](const std::vector<Expr>& x) { return x[0] / x[1]; }))};
}

}  // namespace

Lowerings window_operators() {
  return {{"AveragePool", average_pool},
          {"Conv", conv},
          {"ConvTranspose", conv_transpose},
          {"MaxPool", max_pool_of_any}};
}

}  // namespace hone::model
