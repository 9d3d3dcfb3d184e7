#include <fmt/ranges.h>

#include "model/onnx/decoder.h"
#include "model/onnx/formulas.h"

/// Operators that pick, join and pad elements.
namespace hone::model {
namespace {

/// A select for each part nests, and the kernel language limits that.
constexpr int most_joined = 16;

Results slice(Operation& op) {
  const Lengths starts = op.list_of_lengths("starts", 1);
  const Lengths ends = op.list_of_lengths("ends", 2);
  const std::vector<int> axes =
      Operation::axes(op.list("axes", 3).value_or(numbers_below<i64>(count_of(starts))), op.rank());
  const Shape steps = op.has(4) ? op.known_integers(4) : Shape(starts.size(), 1);
  require(ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size() &&
              std::ranges::count(steps, 0) == 0,
          "it needs as many ends, axes and steps as starts, and no step of 0");
  Lengths extents = op.lengths();
  Indices first(op.rank());
  Shape stride(op.rank(), 1);
  for (size_t at = 0; at < axes.size(); ++at) {
    const int axis = axes[at];
    const Index length = extents[axis];
    const i64 extent = extent_of(length);
    if (extent == 0) continue;
    const i64 step = stride[axis] = std::clamp(steps[at], -extent, extent);
    const auto within = [&](Index position, i64 low) {
      if (position.is_constant()) position = std::clamp(position.constant(), -extent - 1, extent);
      const Decoder* decoder = op.state.decoder;
      if (decoder && step > 0 && decoder->is_never_negative(position) &&
          decoder->is_never_negative(length - position))
        return position;
      if (!is_not_negative(position, "a bound counts from the end")) position = position + length;
      return clamped_length(position, low, step < 0 ? length - 1 : length, "a bound lies inside the tensor");
    };
    first[axis] = within(starts[at], 0);
    // Some exporters write the largest integer for "to the end" in either direction, and ONNX Runtime takes it so.
    const bool is_open = ends[at] == Index(INT32_MAX) || ends[at] == Index(INT64_MAX);
    const Index distance = (is_open && step < 0 ? -1 : within(ends[at], step < 0 ? -1 : 0)) - first[axis];
    extents[axis] = steps_in(distance * (step < 0 ? -1 : 1), std::abs(step));
    if (extent_of(extents[axis]) <= 0) extents[axis] = 0;
  }
  return {op.graph.define(extents, [&](Indices at) {
    for (int dim = 0; dim < op.rank(); ++dim) at[dim] = at[dim] * stride[dim] + first[dim];
    return op.graph.read(op.input(0), at);
  })};
}

Results split(Operation& op) {
  const int axis = Operation::axis(op.integer("axis", 0), op.rank());
  const Index whole = op.lengths()[axis];
  Lengths lengths = op.list_of_lengths("split", 1);
  const i64 parts = op.integer("num_outputs", op.output_count());
  require(parts == op.output_count() && parts > 0, "it has {} outputs, not {}", op.output_count(), parts);
  for (Index left = whole; count_of(lengths) < parts; left = left - lengths.back())
    lengths.push_back(clamped_length(steps_in(whole, parts), 0, left, "its parts are equal"));
  require(same_length(std::accumulate(lengths.begin(), lengths.end(), Index()), whole),
          "parts of {} do not make up {}", op.graph.text_of(lengths), op.graph.text_of({whole}));
  Results results;
  for (Index start; const Index& length : lengths) {
    Lengths extents = op.lengths();
    extents[axis] = length;
    results.push_back(op.graph.define(extents, [&](Indices at) {
      at[axis] = at[axis] + start;
      return op.graph.read(op.input(0), at);
    }));
    start = start + length;
  }
  return results;
}

Results concat(Operation& op) {
  // Only before opset 4 can it be left out.
  const int axis = Operation::axis(op.integer("axis", 1), op.rank());
  std::vector<int> parts;
  for (int at = 0; at < count_of(op.inputs); ++at) {
    Lengths extents = op.lengths(at);
    if (op.rank(at) == op.rank() && std::exchange(extents[axis], op.lengths()[axis]) == Index(0)) continue;
    require(same_lengths(extents, op.lengths()) && op.type(at) == op.type(), "{}[{}] cannot be joined to {}[{}]",
            name_of(op.type(at)), op.graph.text_of(op.lengths(at)), name_of(op.type()),
            op.graph.text_of(op.lengths()));
    parts.push_back(op.input(at));
  }
  return {parts.empty() ? op.input(0) : concatenate(op.graph, parts, axis)};
}

/// The element that stands in for one that may be outside.
Expr repeated_place(const std::string& mode, const Index& at, const Index& length) {
  if (inside({at}, {length}).empty()) return make_index(at);
  if (!length.is_constant() && mode != "wrap") {
    const Expr end = make_length(length - 1);
    if (mode == "edge") return clamped(make_index(at), 0, end);
    require(inside({at + length - 1}, {length * 3 - 2}).empty(),
            "at some sizes it would reflect more than once; raise the low end of their range");
    return end - applied(Op::abs, end - applied(Op::abs, make_index(at)));
  }
  const i64 extent = std::max<i64>(1, fixed_length(length, "a dimension that it wraps"));
  const i64 last = extent - 1;
  if (mode == "wrap" || last == 0) return make_index(at % extent);
  if (mode == "edge") return clamped(make_index(at), 0, make_integer(Type::i64, last));
  return applied(Op::abs, make_index((at + last) % (2 * last) - last));
}

Results pad(Operation& op) {
  const std::string mode = op.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const Lengths widths = op.list_of_lengths("pads", 1);
  const std::vector<int> axes =
      Operation::axes(op.has(3) ? op.known_integers(3) : numbers_below<i64>(op.rank()), op.rank());
  require(widths.size() == 2 * axes.size(), "it has {} pads for {} axes", widths.size(), axes.size());
  Lengths extents = op.lengths();
  Lengths before(op.rank());
  // Negative pads cut the tensor first, and what is left is repeated.
  const auto cut_by = [](const Index& width) {
    return is_not_negative(width, "a pad is negative") ? Index() : width * -1;
  };
  Lengths kept = op.lengths();
  for (size_t at = 0; at < axes.size(); ++at) {
    before[axes[at]] = widths[at];
    kept[axes[at]] = kept[axes[at]] - cut_by(widths[at]) - cut_by(widths[at + axes.size()]);
    extents[axes[at]] = extents[axes[at]] + widths[at] + widths[at + axes.size()];
  }
  const Expr filler =
      op.has(2) ? op.graph.read(op.input(2), Indices(op.rank(2))) : Term(op.real("value", 0)).as(op.type());
  return {op.graph.define(extents, [&](Indices at) {
    for (int dim = 0; dim < op.rank(); ++dim) at[dim] = at[dim] - before[dim];
    if (mode == "constant") return op.graph.padded(op.input(0), at, filler);
    std::vector<Expr> subscripts;
    for (int dim = 0; dim < op.rank(); ++dim) {
      const Index cut = cut_by(before[dim]);
      const Expr place = repeated_place(mode, at[dim] - cut, kept[dim]);
      subscripts.push_back(place->kind == Node::Kind::index ? make_index(place->indices[0] + cut)
                                                            : place + make_index(cut));
    }
    return op.graph.gathered(op.input(0), subscripts);
  })};
}

Results center_crop_pad(Operation& op) {
  const Lengths wanted = op.known_lengths(1);
  const std::vector<int> axes = Operation::axes(op.integers("axes", numbers_below<i64>(op.rank())), op.rank());
  require(axes.size() == wanted.size(), "it has {} lengths for {} axes", wanted.size(), axes.size());
  Lengths shape = op.lengths();
  Indices first(op.rank());
  for (size_t at = 0; at < axes.size(); ++at) {
    const Index excess = std::exchange(shape[axes[at]], wanted[at]) - wanted[at];
    first[axes[at]] = is_not_negative(excess, "it crops or pads") ? excess / 2 : (excess * -1) / 2 * -1;
  }
  return {op.graph.define(shape, [&](Indices at) {
    for (int dim = 0; dim < op.rank(); ++dim) at[dim] = at[dim] + first[dim];
    return op.graph.padded(op.input(0), at, make_integer(op.type(), 0));
  })};
}

Results trilu(Operation& op) {
  Lengths diagonal = op.has(1) ? op.known_lengths(1) : Lengths{0};
  require(op.rank() >= 2 && diagonal.size() == 1, "it needs matrices and one diagonal");
  const Shape& extents = op.graph[op.input(0)].shape;
  if (diagonal[0].is_constant())
    diagonal[0] = std::clamp(diagonal[0].constant(), -extents[op.rank() - 2], extents.back());
  const i64 side = op.integer("upper", 1) != 0 ? 1 : -1;
  return {op.graph.define(op.lengths(), [&](const Indices& at) {
    const Index above = at.back() - at[op.rank() - 2] - diagonal[0];
    return make_guarded({{above * side}}, op.graph.read(op.input(0), at), make_integer(op.type(), 0));
  })};
}

/// An element of the second input, as a position along an axis of the first.
Expr position_along(Operation& op, int axis, const Indices& at) {
  return position_in(op.lengths()[axis], op.graph.read(op.input(1), at));
}

Results gather(Operation& op) {
  return {gather_along(op.graph, op.input(0), op.input(1), Operation::axis(op.integer("axis", 0), op.rank()))};
}

Results gather_elements(Operation& op) {
  const int axis = Operation::axis(op.integer("axis", 0), op.rank());
  require(op.rank(1) == op.rank(), "its data and indices differ in rank");
  return {op.graph.define(op.lengths(1), [&](const Indices& at) {
    return op.graph.gathered(op.input(0), at, axis, position_along(op, axis, at));
  })};
}

Results gather_slices(Operation& op) {
  const int batch = Operation::axis(op.integer("batch_dims", 0), op.rank(1));
  const int listed = op.rank(1) - 1;
  const i64 parts = fixed_length(op.lengths(1).back(), "the last dimension of its indices");
  require(batch + parts <= op.rank(), "its indices have more parts than its data has dimensions");
  const int picked = batch + static_cast<int>(parts);
  const Lengths result = joined(part_of(op.lengths(1), 0, listed), part_of(op.lengths(), picked));
  return {op.graph.define(result, [&](const Indices& at) {
    const auto subscript = [&](int dim) {
      if (dim < batch || dim >= picked) return make_index(at[dim < batch ? dim : listed + dim - picked]);
      return position_along(op, dim, joined(part_of(at, 0, listed), {dim - batch}));
    };
    return op.graph.gathered(op.input(0), mapped(numbers_below(op.rank()), subscript));
  })};
}

}  // namespace

int concatenate(Graph& graph, const std::vector<int>& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  if (graph[parts[0]].kind == Value::Kind::past && parts.size() == 2 && axis == 2)
    return graph.append(parts[0], graph.transposed(parts[1], {0, 2, 1, 3}), graph[parts[1]].lengths());
  if (const int half = count_of(parts) / 2; count_of(parts) > most_joined)
    return concatenate(
        graph, {concatenate(graph, part_of(parts, 0, half), axis), concatenate(graph, part_of(parts, half), axis)},
        axis);
  Lengths extents = graph[parts[0]].lengths();
  extents[axis] = 0;
  for (const int id : parts) extents[axis] = extents[axis] + graph[id].lengths()[axis];
  return graph.define(extents, [&](const Indices& at) {
    Expr value = make_integer(graph[parts[0]].type, 0);
    Indices own = at;
    for (const int id : parts) {
      value = make_guarded(inside(own, graph[id].lengths()), graph.read(id, own), value);
      own[axis] = own[axis] - graph[id].lengths()[axis];
    }
    return value;
  });
}

int gather_along(Graph& graph, int table, int indices, int axis) {
  const Lengths shape = graph[table].lengths();
  const int after = axis + graph[indices].rank();
  return graph.define(
      joined(part_of(shape, 0, axis), graph[indices].lengths(), part_of(shape, axis + 1)), [&](const Indices& at) {
        return graph.gathered(table, joined(part_of(at, 0, axis), {0}, part_of(at, after)), axis,
                              position_in(shape[axis], graph.read(indices, part_of(at, axis, after))));
      });
}

Lowerings indexing_operators() {
  return {{"CenterCropPad", center_crop_pad},
          {"Concat", concat},
          {"Gather", gather},
          {"GatherElements", gather_elements},
          {"GatherND", gather_slices},
          {"Pad", pad},
          {"Slice", slice},
          {"Split", split},
          {"Trilu", trilu}};
}

}  // namespace hone::model
