#include <bit>

#include "schedule/primitives.h"

namespace hone::primitive {
namespace {

using Progress = Stage::Progress;

constexpr size_t max_tile_levels = 4;
constexpr i64 max_register_tile = 1024;
constexpr i64 max_lanes = 128;
constexpr i64 max_chunks = 1024;

void rewrite_axes(Stage& stage, const std::function<Index(Var)>& replacement) {
  stage.body = substitute(stage.body, replacement);
  stage.epilogue = substitute(stage.epilogue, replacement);
  for (Index& index : stage.element) index = index.substitute(replacement);
  stage.progress = Progress::reshaped;
  stage.reset_loops();
}

void set_length(const Schedule& schedule, StageAxis& axis, const Index& length) {
  axis = schedule.make_axis(axis.name, length, axis.reduce);
}

/// A `compute_at` stage's buffer is laid out along its spatial axes, so those must stay as they are.
bool can_reshape(const Stage& stage, i64 axis) {
  return is_position(axis, stage.axes) && (stage.parent < 0 || stage.axes[axis].reduce);
}

/// Changes each factor of a product, and looks through casts, since those keep a 0.
Expr map_factors(const Expr& term, const std::function<Expr(const Expr&)>& change) {
  return rewrite(term, [&](const Expr& node) {
    return node->op == Op::mul || node->kind == Node::Kind::cast ? nullptr : change(node);
  });
}

bool is_zero_outside_guard(const Expr& factor) {
  return factor->kind == Node::Kind::guarded && is_zero(factor->args[1]);
}

/// For a condition of the form (step * axis + rest) % period == 0, whose rest has no reduction axis.
std::optional<Comb> solved(const Condition& condition, const Stage& stage, int axis) {
  if (!condition.equality || condition.value.terms().size() != 1 || condition.value.constant() != 0) return {};
  const Index::Term& remainder = condition.value.terms()[0];
  if (remainder.kind != Index::Term::Kind::remainder) return {};
  const i64 period = remainder.bound;
  const i64 step = remainder.dividend->stride_of(axis).value_or(0);
  const Index rest = *remainder.dividend - stage.axis(axis) * step;
  const auto is_summed = [&](int other) { return stage.axes[other].reduce && rest.uses(other); };
  if (period > max_register_tile || std::gcd(step, period) != 1 ||
      std::ranges::any_of(numbers_below(count_of(stage.axes)), is_summed))
    return {};
  i64 inverse = 1;
  while (floor_mod(inverse * floor_mod(step, period), period) != 1) ++inverse;
  return Comb{condition, rest * -inverse % period, period};
}

}  // namespace

Rejection skip_zeros(Schedule& schedule, int tensor, i64 axis) {
  Stage& stage = schedule.stages[tensor];
  if (stage.progress > Progress::reshaped) return Rejection::out_of_order;
  if (!is_position(axis, stage.axes)) return Rejection::bad_argument;
  const std::optional<Comb> comb = comb_of(stage, static_cast<int>(axis));
  if (!comb) return Rejection::not_padded;
  const Index length = stage.axes[axis].length();
  set_length(schedule, stage.axes[axis], steps_in(length, comb->period));
  const Index position = stage.axis(static_cast<int>(axis)) * comb->period + comb->first;
  const auto moved = [&](const Var& var) { return var.id == axis ? position : Index(var); };
  // Each factor has a guard of its own against a position past the end, so that it can still be packed.
  stage.body = map_factors(stage.body, [&](Expr factor) {
    if (!uses_var(factor, static_cast<VarId>(axis))) return factor;
    if (is_zero_outside_guard(factor)) {
      const auto is_open = [&](const Condition& condition) { return condition != comb->condition; };
      factor = make_guarded(filtered(factor->conditions, is_open), factor->args[0], factor->args[1]);
    }
    return make_guarded({{length - 1 - position}}, substitute(factor, moved), make_integer(factor->type, 0));
  });
  stage.skips_zeros = true;
  stage.progress = Progress::reshaped;
  stage.reset_loops();
  return Rejection::none;
}

Rejection split_axis(Schedule& schedule, int tensor, i64 axis, i64 factor) {
  Stage& stage = schedule.stages[tensor];
  if (stage.progress > Progress::reshaped) return Rejection::out_of_order;
  if (!can_reshape(stage, axis) || count_of(stage.axes) >= max_axes) return Rejection::bad_argument;
  const StageAxis whole = stage.axes[axis];
  if (factor < 2 || factor >= whole.extent || whole.length() % factor != Index(0)) return Rejection::bad_tile;
  set_length(schedule, stage.axes[axis], whole.length() / factor);
  stage.axes.push_back(schedule.make_axis(whole.name + "'", factor, whole.reduce));
  const Index joined = stage.axis(static_cast<int>(axis)) * factor + stage.axis(count_of(stage.axes) - 1);
  rewrite_axes(stage, [&](const Var& var) { return var.id == axis ? joined : Index(var); });
  return Rejection::none;
}

Rejection fuse_axes(Schedule& schedule, int tensor, i64 outer, i64 inner) {
  Stage& stage = schedule.stages[tensor];
  if (stage.progress > Progress::reshaped) return Rejection::out_of_order;
  if (!can_reshape(stage, outer) || !can_reshape(stage, inner)) return Rejection::bad_argument;
  if (!can_fuse_axes(schedule, tensor, static_cast<int>(outer), static_cast<int>(inner)))
    return Rejection::not_contiguous;
  set_length(schedule, stage.axes[inner], stage.axes[inner].length() * stage.axes[outer].length());
  set_length(schedule, stage.axes[outer], 1);
  stage.axes[inner].name = stage.axes[outer].name + stage.axes[inner].name;
  stage.has_fused_axes = true;
  rewrite_axes(
      stage, [&](const Var& var) { return var.id == outer || var.id == inner ? stage.axis(var.id) : Index(var); });
  return Rejection::none;
}

Rejection tile(Schedule& schedule, int tensor, i64 axis, std::span<const i64> sizes) {
  Stage& stage = schedule.stages[tensor];
  if (stage.progress > Progress::tiled) return Rejection::out_of_order;
  if (!is_position(axis, stage.axes) || sizes.size() > max_tile_levels) return Rejection::bad_argument;
  if (sizes.back() < 1 || sizes.back() > max_register_tile || sizes[0] > stage.axes[axis].extent ||
      stage.loops.size() + sizes.size() > max_loops) {
    return Rejection::bad_tile;
  }
  for (size_t level = sizes.size() - 1; level > 0; --level) {
    if (sizes[level - 1] <= sizes[level] || sizes[level - 1] % sizes[level] != 0) return Rejection::bad_tile;
  }
  stage.axes[axis].tiles.assign(sizes.begin(), sizes.end());
  stage.progress = Progress::tiled;
  stage.reset_loops();
  return Rejection::none;
}

Rejection reorder(Schedule& schedule, int tensor, std::span<const i64> axes) {
  Stage& stage = schedule.stages[tensor];
  if (stage.progress > Progress::tiled) return Rejection::out_of_order;
  std::vector<Loop> left = stage.loops;
  std::vector<Loop> ordered;
  for (const i64 axis : axes) {
    const auto next = std::ranges::find(left, axis, &Loop::axis);
    if (next == left.end()) return Rejection::bad_order;
    ordered.push_back(*next);
    left.erase(next);
  }
  if (!left.empty()) return Rejection::bad_order;
  stage.loops = std::move(ordered);
  stage.progress = Progress::ordered;
  return Rejection::none;
}

Rejection vectorize(Schedule& schedule, int tensor, i64 axis, i64 lanes) {
  Stage& stage = schedule.stages[tensor];
  if (!is_position(axis, stage.axes) || lanes < 2 || lanes > max_lanes ||
      !std::has_single_bit(static_cast<u64>(lanes))) {
    return Rejection::bad_argument;
  }
  stage.vector_axis = static_cast<int>(axis);
  stage.lanes = static_cast<int>(lanes);
  return Rejection::none;
}

Rejection border(Schedule& schedule, int tensor, i64 mode) {
  if (!value_numbered<Border>(mode)) return Rejection::bad_argument;
  schedule.stages[tensor].border = static_cast<Border>(mode);
  return Rejection::none;
}

Rejection parallel(Schedule& schedule, int tensor, i64 loops, i64 chunks) {
  Stage& stage = schedule.stages[tensor];
  const auto is_spatial = [&](const Loop& loop) { return !stage.axes[loop.axis].reduce; };
  if (stage.parent >= 0 || loops < 1 || loops > std::ranges::count_if(stage.loops, is_spatial) || chunks < 1 ||
      chunks > max_chunks) {
    return Rejection::bad_argument;
  }
  for (Loop& loop : stage.loops) loop.parallel = is_spatial(loop) && loops-- > 0;
  stage.chunks_per_thread = static_cast<int>(chunks);
  stage.progress = Progress::ordered;
  return Rejection::none;
}

Rejection pack(Schedule& schedule, int tensor, i64 operand, i64 depth) {
  Stage& stage = schedule.stages[tensor];
  if (!is_position(operand, operands_of(stage.body)) || depth < hoisted_depth || depth > stage.accumulate_depth() ||
      std::ranges::find(stage.packs, operand, &Pack::operand) != stage.packs.end()) {
    return Rejection::bad_argument;
  }
  stage.packs.push_back({static_cast<int>(operand), static_cast<int>(depth)});
  stage.progress = Progress::ordered;
  return Rejection::none;
}

Rejection prefetch(Schedule& schedule, int tensor, i64 operand) {
  Stage& stage = schedule.stages[tensor];
  if (stage.reducer == Reducer::none) return Rejection::not_a_reduction;
  const auto packed = std::ranges::find(stage.packs, operand, &Pack::operand);
  if (packed != stage.packs.end() && packed->depth == hoisted_depth) {
    packed->prefetched = true;
    return Rejection::none;
  }
  const std::vector<Expr> operands = operands_of(stage.body);
  const int source = is_position(operand, operands) ? load_of(operands[operand]).tensor : tensor;
  if (schedule.stages[source].role != Role::input || contains(stage.prefetched_inputs, source))
    return Rejection::bad_argument;
  stage.prefetched_inputs.push_back(source);
  return Rejection::none;
}

Rejection cache_write(Schedule& schedule, int tensor) {
  Stage& stage = schedule.stages[tensor];
  if (!stage.has_partial_results()) return Rejection::not_a_reduction;
  stage.cache_write = true;
  stage.progress = Progress::ordered;
  return Rejection::none;
}

}  // namespace hone::primitive

std::optional<hone::Comb> hone::comb_of(const Stage& stage, int axis) {
  std::optional<Comb> comb;
  if (stage.reducer != Reducer::sum || !stage.axes[axis].reduce || is_scatter(stage.body)) return comb;
  primitive::map_factors(stage.body, [&](const Expr& factor) {
    for (const Condition& condition : factor->conditions) {
      if (!comb && primitive::is_zero_outside_guard(factor)) comb = primitive::solved(condition, stage, axis);
    }
    return factor;
  });
  return comb;
}

bool hone::can_fuse_axes(const Schedule& schedule, int tensor, int outer, int inner) {
  const Stage& stage = schedule.stages[tensor];
  const auto continues = [&](const Index& index) {
    const std::optional<Index> step = index.slope_of(inner);
    return step && index.slope_of(outer) == *step * stage.axes[inner].length();
  };
  const auto breaks = [&](const Node& node) {
    if (is_read(node) && !continues(schedule.address_of(node))) return true;
    if (node.kind == Node::Kind::index && !continues(node.indices[0])) return true;
    return !std::ranges::all_of(node.conditions, continues, &Condition::value);
  };
  return outer != inner && stage.axes[inner].extent > 1 && stage.axes[outer].reduce == stage.axes[inner].reduce &&
         continues(flatten(stage.element, stage.lengths)) && !any_node(stage.body, breaks) &&
         !any_node(stage.epilogue, breaks);
}
