#include <cmath>

#include "model/onnx/quantization.h"

/// Operators that make constants, or only give elements another shape.
namespace hone::model {
namespace {

Results constant(Operation& op) {
  if (auto* value = op.attribute("value")) return {add_constant(op.state, *value->mutable_t())};
  if (const auto* value = op.attribute("value_int")) return {op.graph.constant<i64>(Type::i64, {}, {value->i()})};
  if (const auto* value = op.attribute("value_float"))
    return {op.graph.constant<float>(Type::f32, {}, {value->f()})};
  if (const auto* value = op.attribute("value_ints"))
    return {op.graph.constant(Type::i64, {value->ints_size()}, op.integers("value_ints"))};
  if (const auto* value = op.attribute("value_floats"))
    return {op.graph.constant<float>(Type::f32, {value->floats_size()},
                                     {value->floats().begin(), value->floats().end()})};
  throw Unsupported("that is not a dense tensor of numbers");
}

Results constant_of_shape(Operation& op) {
  Expr value = make_real(Type::f32, 0);
  if (op.attribute("value")) {
    const std::vector<Expr> elements = op.graph.elements_of(constant(op)[0]);
    require(elements.size() == 1, "its value has {} elements", elements.size());
    value = elements[0];
  }
  return {op.graph.define(op.known_lengths(0), [&](const Indices&) { return value; })};
}

i64 steps_between(i64 start, i64 limit, i64 step) {
  if (step > 0 ? limit <= start : limit >= start) return 0;
  const i64 distance = checked_add(limit, checked_mul(start, -1));
  return distance / step + (distance % step != 0 ? 1 : 0);
}

Results range_of_sizes(Operation& op) {
  const Lengths bounds = joined(op.known_lengths(0), op.known_lengths(1), op.known_lengths(2));
  require(bounds.size() == 3 && bounds[2] != Index(0), "it needs three scalars, and a step other than 0");
  for (const int input : {0, 1, 2}) {
    const Expr given = op.graph.elements_of(op.input(input))[0];
    require(given->real == std::trunc(given->real), "with a size that has a range, it needs whole numbers");
  }
  const i64 step = fixed_length(bounds[2], "its step");
  return {op.graph.define(
      {steps_in((bounds[1] - bounds[0]) * (step < 0 ? -1 : 1), std::abs(step))},
      [&](const Indices& at) { return make_cast(op.type(), make_index(bounds[0] + at[0] * step)); })};
}

Results range(Operation& op) {
  op.attribute("stash_type");
  if (std::ranges::any_of(op.inputs, [&](int id) { return id >= 0 && !op.graph[id].formulas.empty(); }))
    return range_of_sizes(op);
  const std::vector<double> bounds = joined(op.known_reals(0), op.known_reals(1), op.known_reals(2));
  require(bounds.size() == 3 && bounds[2] != 0, "it needs three scalars, and a step other than 0");
  const Type wide = is_float(op.type()) ? Type::f64 : Type::i64;
  const auto scalar = [&](int input) { return make_cast(wide, op.graph.elements_of(op.input(input))[0]); };
  // A double does not hold every i64.
  const i64 count =
      std::max<i64>(0, is_float(wide) ? saturate_to(Type::i64, std::ceil((bounds[1] - bounds[0]) / bounds[2]))
                                      : steps_between(scalar(0)->integer, scalar(1)->integer, scalar(2)->integer));
  return {op.graph.define({count}, [&](const Indices& at) {
    return make_cast(op.type(), scalar(0) + make_cast(wide, make_index(at[0])) * scalar(2));
  })};
}

Results eye_like(Operation& op) {
  require(op.rank() == 2, "its input is not a matrix");
  const Type type = op.attribute("dtype") ? type_of(op.integer("dtype", 0)) : op.type();
  const i64 diagonal = std::clamp(op.integer("k", 0), -limits::index_magnitude, limits::index_magnitude);
  if (op.attribute("dtype")) op.half.reset();
  return {op.graph.define(op.lengths(), [&](const Indices& at) {
    return make_guarded({{at[1] - at[0] - diagonal, true}}, make_integer(type, 1), make_integer(type, 0));
  })};
}

Results shape(Operation& op) {
  const auto bound = [&](const char* name, i64 otherwise) {
    const i64 value = op.integer(name, otherwise);
    return static_cast<int>(std::clamp<i64>(value < 0 ? value + op.rank() : value, 0, op.rank()));
  };
  const Lengths lengths = part_of(op.lengths(), bound("start", 0), bound("end", op.rank()));
  return {op.graph.listed(Type::i64, {count_of(lengths)}, mapped(lengths, make_length))};
}

Results reshape(Operation& op) {
  Lengths wanted = op.known_lengths(1);
  const bool copies_zeros = op.integer("allowzero", 0) == 0;
  for (int dim = 0; dim < count_of(wanted); ++dim) {
    if (wanted[dim] == Index(0) && copies_zeros) wanted[dim] = op.lengths()[Operation::axis(dim, op.rank())];
  }
  if (const auto open = std::ranges::find(wanted, Index(-1)); open != wanted.end()) {
    const Index rest = elements_in(wanted) * -1;
    if (extent_of(rest) > 0) *open = exact_quotient(elements_in(op.lengths()), rest).value_or(-1);
  }
  return {op.graph.reshaped(op.input(0), wanted)};
}

Results flatten_at_axis(Operation& op) {
  const i64 given = op.integer("axis", 1);
  const int axis = given == op.rank() ? op.rank() : Operation::axis(given, op.rank());
  return {op.graph.reshaped(
      op.input(0), {elements_in(part_of(op.lengths(), 0, axis)), elements_in(part_of(op.lengths(), axis))})};
}

Results squeeze(Operation& op) {
  const std::vector<int> axes = Operation::axes(op.list("axes", 1).value_or(Shape()), op.rank());
  const auto is_kept = [&](int dim) { return axes.empty() ? op.lengths()[dim] != Index(1) : !contains(axes, dim); };
  return {op.graph.reshaped(op.input(0), permuted(op.lengths(), filtered(numbers_below(op.rank()), is_kept)))};
}

Results unsqueeze(Operation& op) {
  const Shape given = op.list("axes", 1).value_or(Shape());
  std::vector<int> axes = Operation::axes(given, op.rank() + count_of(given));
  std::ranges::sort(axes);
  Lengths wider = op.lengths();
  for (const int axis : axes) wider.insert(wider.begin() + axis, 1);
  return {op.graph.reshaped(op.input(0), wider)};
}

Results transpose(Operation& op) {
  Shape reversed(op.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const std::vector<int> order = Operation::axes(op.integers("perm", reversed), op.rank());
  require(count_of(order) == op.rank(), "'perm' has {} axes for a tensor of rank {}", order.size(), op.rank());
  return {op.graph.transposed(op.input(0), order)};
}

Results expand(Operation& op) {
  return {op.graph.define(broadcast_shape(op.graph, op.lengths(), op.known_lengths(1)),
                          [&](const Indices& at) { return op.graph.broadcast(op.input(0), at); })};
}

Results tile(Operation& op) {
  const Lengths repeats = op.known_lengths(1);
  require(count_of(repeats) == op.rank(), "it has {} repeats for a tensor of rank {}", repeats.size(), op.rank());
  const Lengths before = op.lengths();
  return {op.graph.define(
      mapped(numbers_below(op.rank()), [&](int dim) { return repeats[dim] * before[dim]; }), [&](Indices at) {
        for (int dim = 0; dim < op.rank(); ++dim) {
          if (repeats[dim] != Index(1))
            at[dim] = at[dim] % std::max<i64>(1, fixed_length(before[dim], "a dimension that it repeats"));
        }
        return op.graph.read(op.input(0), at);
      })};
}

Lowering move_blocks(bool to_space) {
  return [=](Operation& op) -> Results {
    const i64 block = op.integer("blocksize", 0);
    require(op.rank() == 4 && block > 0, "it needs a tensor of rank 4, and a positive blocksize");
    const bool depth_first = op.choice("mode", {"DCR", "CRD"}) == "DCR";
    const i64 area = checked_mul(block, block);
    const Lengths from = op.lengths();
    const auto move = [&](const Lengths& split, const std::vector<int>& order, const Lengths& result) {
      return Results{op.graph.reshaped(op.graph.transposed(op.graph.reshaped(op.input(0), split), order), result)};
    };
    if (!to_space) {
      return move({from[0], from[1], from[2] / block, block, from[3] / block, block},
                  depth_first ? std::vector{0, 3, 5, 1, 2, 4} : std::vector{0, 1, 3, 5, 2, 4},
                  {from[0], from[1] * area, from[2] / block, from[3] / block});
    }
    const Lengths result{from[0], from[1] / area, from[2] * block, from[3] * block};
    return depth_first ? move({from[0], block, block, result[1], from[2], from[3]}, {0, 3, 4, 1, 5, 2}, result)
                       : move({from[0], result[1], block, block, from[2], from[3]}, {0, 1, 4, 2, 5, 3}, result);
  };
}

}  // namespace

Lowerings shape_operators() {
  return {{"Constant", constant},
          {"ConstantOfShape", constant_of_shape},
          {"DepthToSpace", move_blocks(true)},
          {"Expand", expand},
          {"EyeLike", eye_like},
          {"Flatten", flatten_at_axis},
          {"Range", range},
          {"Reshape", reshape},
          {"Shape", shape},
          {"Size",
           [](Operation& op) {
             return Results{op.graph.listed(Type::i64, {}, {make_length(elements_in(op.lengths()))})};
           }},
          {"SpaceToDepth", move_blocks(false)},
          {"Squeeze", squeeze},
          {"Tile", tile},
          {"Transpose", transpose},
          {"Unsqueeze", unsqueeze}};
}

}  // namespace hone::model
