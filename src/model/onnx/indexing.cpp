#include <fmt/ranges.h>

#include "model/onnx/operation.h"

/// Operators that pick, join and pad elements.
namespace hone::model {
namespace {

/// A select for each part nests, and the kernel language limits that.
constexpr int most_joined = 16;

Results slice(Operation& op) {
  const Shape starts = op.list("starts", 1).value_or(Shape());
  const Shape ends = op.list("ends", 2).value_or(Shape());
  const std::vector<int> axes =
      Operation::axes(op.list("axes", 3).value_or(numbers_below<i64>(count_of(starts))), op.rank());
  const Shape steps = op.has(4) ? op.known_integers(4) : Shape(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size() &&
              std::ranges::count(steps, 0) == 0,
          "it needs as many ends, axes and steps as starts, and no step of 0");
  Shape extents = op.shape();
  Shape first(op.rank());
  Shape stride(op.rank(), 1);
  for (size_t at = 0; at < axes.size(); ++at) {
    const int axis = axes[at];
    const i64 extent = extents[axis];
    if (extent == 0) continue;
    const i64 step = stride[axis] = std::clamp(steps[at], -extent, extent);
    const auto within = [&](i64 position, i64 low) {
      return std::clamp(position < 0 ? position + extent : position, low, step < 0 ? extent - 1 : extent);
    };
    first[axis] = within(starts[at], 0);
    // Some exporters write the largest integer for "to the end" in either direction, and ONNX Runtime takes it so.
    const bool is_open = ends[at] == INT32_MAX || ends[at] == INT64_MAX;
    const i64 distance = (is_open && step < 0 ? -1 : within(ends[at], step < 0 ? -1 : 0)) - first[axis];
    extents[axis] = std::max<i64>(0, ceil_div(step < 0 ? -distance : distance, std::abs(step)));
  }
  return {op.graph.define(extents, [&](Indices at) {
    for (int dim = 0; dim < op.rank(); ++dim) at[dim] = at[dim] * stride[dim] + first[dim];
    return op.graph.read(op.input(0), at);
  })};
}

Results split(Operation& op) {
  const int axis = Operation::axis(op.integer("axis", 0), op.rank());
  const i64 extent = op.shape()[axis];
  Shape lengths = op.list("split", 1).value_or(Shape());
  const i64 parts = op.integer("num_outputs", op.output_count());
  require(parts == op.output_count() && parts > 0, "it has {} outputs, not {}", op.output_count(), parts);
  for (i64 left = extent; count_of(lengths) < parts; left -= lengths.back())
    lengths.push_back(std::min(left, ceil_div(extent, parts)));
  require(std::accumulate(lengths.begin(), lengths.end(), i64{0}, checked_add) == extent,
          "parts of {} do not make up {}", fmt::join(lengths, ", "), extent);
  Results results;
  for (i64 start = 0; const i64 length : lengths) {
    Shape extents = op.shape();
    extents[axis] = length;
    results.push_back(op.graph.define(extents, [&](Indices at) {
      at[axis] = at[axis] + start;
      return op.graph.read(op.input(0), at);
    }));
    start += length;
  }
  return results;
}

int concatenate(Graph& graph, const std::vector<int>& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  if (const int half = count_of(parts) / 2; count_of(parts) > most_joined)
    return concatenate(
        graph, {concatenate(graph, part_of(parts, 0, half), axis), concatenate(graph, part_of(parts, half), axis)},
        axis);
  Shape extents = graph[parts[0]].shape;
  extents[axis] = 0;
  for (const int id : parts) extents[axis] += graph[id].shape[axis];
  return graph.define(extents, [&](const Indices& at) {
    Expr value = make_integer(graph[parts[0]].type, 0);
    Indices own = at;
    for (const int id : parts) {
      value = make_guarded(inside(own, graph[id].shape), graph.read(id, own), value);
      own[axis] = own[axis] - graph[id].shape[axis];
    }
    return value;
  });
}

Results concat(Operation& op) {
  // Only before opset 4 can it be left out.
  const int axis = Operation::axis(op.integer("axis", 1), op.rank());
  std::vector<int> parts;
  for (int at = 0; at < count_of(op.inputs); ++at) {
    Shape extents = op.shape(at);
    if (op.rank(at) == op.rank() && std::exchange(extents[axis], op.shape()[axis]) == 0) continue;
    require(extents == op.shape() && op.type(at) == op.type(), "{}[{}] cannot be joined to {}[{}]",
            name_of(op.type(at)), fmt::join(op.shape(at), ", "), name_of(op.type()), fmt::join(op.shape(), ", "));
    parts.push_back(op.input(at));
  }
  return {parts.empty() ? op.input(0) : concatenate(op.graph, parts, axis)};
}

/// The element that stands in for one that may be outside.
Expr repeated_place(const std::string& mode, const Index& at, i64 extent) {
  const i64 last = extent - 1;
  if (mode == "wrap" || last == 0 || inside({at}, {extent}).empty()) return make_index(at % extent);
  if (mode == "edge") return clamped(make_index(at), 0, make_integer(Type::i64, last));
  return applied(Op::abs, make_index((at + last) % (2 * last) - last));
}

Results pad(Operation& op) {
  const std::string mode = op.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const Shape widths = op.list("pads", 1).value_or(Shape());
  const std::vector<int> axes =
      Operation::axes(op.has(3) ? op.known_integers(3) : numbers_below<i64>(op.rank()), op.rank());
  require(widths.size() == 2 * axes.size(), "it has {} pads for {} axes", widths.size(), axes.size());
  Shape extents = op.shape();
  Shape before(op.rank());
  // Negative pads cut the tensor first, and what is left is repeated.
  Shape kept = op.shape();
  for (size_t at = 0; at < axes.size(); ++at) {
    before[axes[at]] = widths[at];
    kept[axes[at]] = checked_add(
        kept[axes[at]], checked_add(std::min<i64>(widths[at], 0), std::min<i64>(widths[at + axes.size()], 0)));
    extents[axes[at]] = checked_add(extents[axes[at]], checked_add(widths[at], widths[at + axes.size()]));
  }
  const Expr filler =
      op.has(2) ? op.graph.read(op.input(2), Indices(op.rank(2))) : Term(op.real("value", 0)).as(op.type());
  return {op.graph.define(extents, [&](Indices at) {
    for (int dim = 0; dim < op.rank(); ++dim) at[dim] = at[dim] - Index(before[dim]);
    if (mode == "constant") return op.graph.padded(op.input(0), at, filler);
    std::vector<Expr> subscripts;
    for (int dim = 0; dim < op.rank(); ++dim) {
      const Index cut = std::max<i64>(0, checked_mul(before[dim], -1));
      const Expr place = repeated_place(mode, at[dim] - cut, std::max<i64>(kept[dim], 1));
      subscripts.push_back(place->kind == Node::Kind::index ? make_index(place->indices[0] + cut)
                                                            : place + make_index(cut));
    }
    return op.graph.gathered(op.input(0), subscripts);
  })};
}

Results trilu(Operation& op) {
  const Shape diagonal = op.has(1) ? op.known_integers(1) : Shape{0};
  require(op.rank() >= 2 && diagonal.size() == 1, "it needs matrices and one diagonal");
  const i64 side = op.integer("upper", 1) != 0 ? 1 : -1;
  return {op.graph.define(op.shape(), [&](const Indices& at) {
    const Index above =
        at.back() - at[op.rank() - 2] - std::clamp(diagonal[0], -op.shape()[op.rank() - 2], op.shape().back());
    return make_guarded({{above * side}}, op.graph.read(op.input(0), at), make_integer(op.type(), 0));
  })};
}

/// An element of the second input, as a position along an axis of the first.
Expr position_along(Operation& op, int axis, const Indices& at) {
  require(!is_float(op.type(1)), "its indices are not integers");
  const Expr given = make_cast(Type::i64, op.graph.read(op.input(1), at));
  const i64 extent = op.shape()[axis];
  if (given->kind == Node::Kind::constant)
    return make_integer(Type::i64, given->integer < 0 ? given->integer + extent : given->integer);
  return select(less(given, 0), given + make_integer(Type::i64, extent), given);
}

Results gather(Operation& op) {
  const int axis = Operation::axis(op.integer("axis", 0), op.rank());
  const int after = axis + op.rank(1);
  const Shape result = joined(part_of(op.shape(), 0, axis), op.shape(1), part_of(op.shape(), axis + 1));
  return {op.graph.define(result, [&](const Indices& at) {
    return op.graph.gathered(op.input(0), joined(part_of(at, 0, axis), {0}, part_of(at, after)), axis,
                             position_along(op, axis, part_of(at, axis, after)));
  })};
}

Results gather_elements(Operation& op) {
  const int axis = Operation::axis(op.integer("axis", 0), op.rank());
  require(op.rank(1) == op.rank(), "its data and indices differ in rank");
  return {op.graph.define(op.shape(1), [&](const Indices& at) {
    return op.graph.gathered(op.input(0), at, axis, position_along(op, axis, at));
  })};
}

Results gather_slices(Operation& op) {
  const int batch = Operation::axis(op.integer("batch_dims", 0), op.rank(1));
  const int listed = op.rank(1) - 1;
  require(batch + op.shape(1).back() <= op.rank(), "its indices have more parts than its data has dimensions");
  const int picked = batch + static_cast<int>(op.shape(1).back());
  const Shape result = joined(part_of(op.shape(1), 0, listed), part_of(op.shape(), picked));
  return {op.graph.define(result, [&](const Indices& at) {
    const auto subscript = [&](int dim) {
      if (dim < batch || dim >= picked) return make_index(at[dim < batch ? dim : listed + dim - picked]);
      return position_along(op, dim, joined(part_of(at, 0, listed), {dim - batch}));
    };
    return op.graph.gathered(op.input(0), mapped(numbers_below(op.rank()), subscript));
  })};
}

}  // namespace

Lowerings indexing_operators() {
  return {{"Concat", concat},
          {"Gather", gather},
          {"GatherElements", gather_elements},
          {"GatherND", gather_slices},
          {"Pad", pad},
          {"Slice", slice},
          {"Split", split},
          {"Trilu", trilu}};
}

}  // namespace hone::model
