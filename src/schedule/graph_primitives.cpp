#include "schedule/primitives.h"

namespace hone::primitive {
namespace {

/// A read with a guard that tests its bounds and nothing else.
bool is_padded_read(const Node& node, int source, const Lengths& shape) {
  return node.kind == Node::Kind::guarded && node.args[0]->kind == Node::Kind::load &&
         node.args[0]->tensor == source && node.args[1]->kind == Node::Kind::constant &&
         node.conditions == inside(node.args[0]->indices, shape);
}

}  // namespace

Rejection inline_stage(Schedule& schedule, int tensor) {
  const Stage& stage = schedule.stages[tensor];
  if (stage.role == Role::output || stage.is_stored_whole || stage.reducer != Reducer::none)
    return Rejection::not_inlinable;
  const std::vector<int> consumers = schedule.consumers_of(tensor);
  for (const int id : consumers) {
    const Stage& consumer = schedule.stages[id];
    const i64 size = consumer.body->size + (consumer.epilogue ? consumer.epilogue->size : 0);
    if (size + count_of(consumer.loads_of(tensor)) * stage.body->size > max_merged_nodes)
      return Rejection::code_size;
  }
  const auto expand = [body = stage.body](const std::vector<Index>& at) { return substitute(body, at); };
  for (const int id : consumers) {
    Stage& consumer = schedule.stages[id];
    consumer.body = replace_loads(consumer.body, tensor, expand);
    consumer.epilogue = replace_loads(consumer.epilogue, tensor, expand);
    refresh_stage(schedule, id);
  }
  return Rejection::none;
}

Rejection fuse_epilogue(Schedule& schedule, int tensor, i64 producer) {
  if (!is_position(producer, schedule.stages)) return Rejection::bad_argument;
  const int source = static_cast<int>(producer);
  Stage& consumer = schedule.stages[tensor];
  const Stage& reduction = schedule.stages[source];
  if (!reduction.body || reduction.reducer == Reducer::none) return Rejection::not_a_reduction;
  const auto is_elementwise = [&](const Node* load) { return load->indices == consumer.element; };
  if (reduction.role != Role::intermediate || reduction.is_stored_whole ||
      reduction.recurrence != consumer.recurrence || consumer.reducer != Reducer::none ||
      reduction.lengths != consumer.lengths || schedule.consumers_of(source) != std::vector{tensor} ||
      !std::ranges::all_of(loads_in(consumer.body, source), is_elementwise))
    return Rejection::not_an_epilogue;
  const Expr result = reduction.epilogue ? reduction.epilogue : make_accumulator(reduction.type);
  if (consumer.body->size + count_of(consumer.loads_of(source)) * result->size > max_merged_nodes)
    return Rejection::code_size;

  consumer.epilogue = replace_loads(consumer.body, source, [&](const auto&) { return Expr(result); });
  consumer.body = reduction.body;
  consumer.reducer = reduction.reducer;
  consumer.axes = reduction.axes;
  refresh_stage(schedule, tensor);
  return Rejection::none;
}

Rejection factor_reduction(Schedule& schedule, int tensor, i64 axis, i64 parts) {
  const Stage whole = schedule.stages[tensor];
  if (!is_position(axis, whole.axes) || !whole.axes[axis].reduce) return Rejection::not_a_reduction;
  const i64 extent = whole.axes[axis].extent;
  if (parts < 2 || parts > extent || count_of(whole.axes) >= max_axes) return Rejection::bad_argument;
  const Index whole_length = whole.axes[axis].length();
  const Index length = steps_in(whole_length, parts);
  std::vector<StageAxis> axes = whole.axes;
  axes[axis] = schedule.make_axis(axes[axis].name, length, true);
  axes.insert(axes.begin(),
              {.name = "part", .extent = length.is_constant() ? ceil_div(extent, length.constant()) : parts});
  const Type type = whole.body->type;
  Stage partial = new_stage(whole.name + ".parts", type, axes);
  const Index position = partial.axis(0) * length + partial.axis(static_cast<int>(axis) + 1);
  const Expr term =
      substitute(whole.body, [&](const Var& var) { return var.id == axis ? position : partial.axis(var.id + 1); });
  partial.body = make_guarded({{whole_length - 1 - position}}, term, identity_of(whole.reducer, type));
  partial.reducer = whole.reducer;
  const int added = add_stage(schedule, std::move(partial));

  Stage& total = schedule.stages[tensor];
  total.axes.resize(total.shape.size());
  total.axes.push_back({.name = "part", .extent = axes[0].extent, .reduce = true});
  std::vector<Index> indices = total.element;
  indices.insert(indices.begin(), total.axis(count_of(total.shape)));
  total.body = make_load(type, added, std::move(indices));
  refresh_stage(schedule, tensor);
  return Rejection::none;
}

Rejection stage_padding(Schedule& schedule, int tensor, i64 source) {
  if (!is_position(source, schedule.stages)) return Rejection::bad_argument;
  const int from = static_cast<int>(source);
  const Lengths shape = schedule.stages[from].lengths;
  Expr filler;
  struct Side {
    i64 low = INT64_MAX;
    std::optional<Index> high;
  };
  std::vector<Side> box(shape.size());
  const auto is_staged = [&](const Node& node) {
    return is_padded_read(node, from, shape) && (!filler || same_constant(filler, node.args[1]));
  };
  for_each_node(schedule.stages[tensor].body, [&](const Node& node) {
    if (!is_staged(node)) return;
    filler = node.args[1];
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      const Index& index = node.args[0]->indices[dim];
      const Index highest = extreme_of(index, true);
      auto& [low, high] = box[dim];
      low = std::min(low, index.bounds().low);
      high = high ? *high + std::max<i64>(0, extent_of(highest - *high)) : highest;
    }
  });
  if (!filler) return Rejection::not_padded;

  std::vector<StageAxis> axes = mapped(numbers_below(count_of(box)), [&](int dim) {
    return schedule.make_axis("d" + std::to_string(dim), *box[dim].high - box[dim].low + 1);
  });
  Stage padded = new_stage(schedule.stages[from].name + ".padded", filler->type, std::move(axes));
  std::vector<Index> original = padded.element;
  for (size_t dim = 0; dim < shape.size(); ++dim) original[dim] = original[dim] + box[dim].low;
  padded.body = make_guarded(inside(original, shape), make_load(filler->type, from, original), filler);
  const int added = add_stage(schedule, std::move(padded));

  Stage& stage = schedule.stages[tensor];
  stage.body = rewrite(stage.body, [&](const Expr& node) -> Expr {
    // Unguarded reads also use the copy if it covers them, so that the cache need not hold both tensors.
    const Node* read = is_staged(*node) ? node->args[0].get() : node.get();
    if (read->kind != Node::Kind::load || read->tensor != from) return nullptr;
    std::vector<Index> indices = read->indices;
    for (size_t dim = 0; dim < shape.size(); ++dim) indices[dim] = indices[dim] - box[dim].low;
    if (!inside(indices, schedule.stages[added].lengths).empty()) return nullptr;
    return make_load(read->type, added, std::move(indices));
  });
  refresh_stage(schedule, tensor);
  return Rejection::none;
}

}  // namespace hone::primitive
