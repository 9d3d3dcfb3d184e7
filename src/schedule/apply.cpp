#include <ranges>
#include "schedule/primitives.h"

namespace hone {
namespace {

Rejection dispatch(Schedule& schedule, const Step& step) {
  using enum Step::Kind;
  const int tensor = step.tensor;
  const std::span<const i64> args = step.args;
  switch (step.kind) {
    case inline_stage: return primitive::inline_stage(schedule, tensor);
    case fuse_epilogue: return primitive::fuse_epilogue(schedule, tensor, args[0]);
    case factor_reduction: return primitive::factor_reduction(schedule, tensor, args[0], args[1]);
    case stage_padding: return primitive::stage_padding(schedule, tensor, args[0]);
    case dot: return primitive::dot(schedule, tensor, args[0], args[1], args[2]);
    case block_dot: return primitive::block_dot(schedule, tensor, args[0], args[1]);
    case skip_masked: return primitive::skip_masked(schedule, tensor);
    case rescale: return primitive::rescale(schedule, tensor, args[0]);
    case compute_at: return primitive::compute_at(schedule, tensor, args[0], args[1]);
    case split_axis: return primitive::split_axis(schedule, tensor, args[0], args[1]);
    case fuse_axes: return primitive::fuse_axes(schedule, tensor, args[0], args[1]);
    case skip_zeros: return primitive::skip_zeros(schedule, tensor, args[0]);
    case tile: return primitive::tile(schedule, tensor, args[0], args.subspan(1));
    case reorder: return primitive::reorder(schedule, tensor, args);
    case vectorize: return primitive::vectorize(schedule, tensor, args[0], args[1]);
    case border: return primitive::border(schedule, tensor, args[0]);
    case parallel: return primitive::parallel(schedule, tensor, args[0], args[1]);
    case pack: return primitive::pack(schedule, tensor, args[0], args[1]);
    case prefetch: return primitive::prefetch(schedule, tensor, args[0]);
    case cache_write: return primitive::cache_write(schedule, tensor);
    case fuse_rows: return primitive::fuse_rows(schedule, tensor, args[0]);
    case bind: return primitive::bind(schedule, tensor, args[0], args[1], args[2], args[3]);
    case gemm: return primitive::gemm(schedule, tensor, Mma::fma, args);
    case mma: return primitive::gemm(schedule, tensor, Mma::warp, args);
    case attend: return primitive::attend(schedule, tensor, args);
    case repack: return primitive::repack(schedule, tensor, args[0]);
    case swizzle: return primitive::swizzle(schedule, tensor, args[0]);
    case gather_results: return primitive::gather_results(schedule, tensor);
    case share: return primitive::share(schedule, tensor, args[0], args[1], args[2], args[3]);
    case pipeline: return primitive::pipeline(schedule, tensor, args[0], args[1], args[2]);
  }
  return Rejection::bad_argument;
}

/// A recurrence gains no stages, and a scatter keeps the order of the points that may write the same element.
bool keeps_order(const Stage& stage, const Step& step) {
  using enum Step::Kind;
  if (stage.recurrence >= 0)
    return !info_of(step.kind).changes_graph || step.kind == inline_stage || step.kind == fuse_epilogue;
  if (!is_scatter(stage.body) || step.kind == border) return true;
  const auto is_ordered = [&](i64 axis) { return is_position(axis, stage.axes) && stage.axes[axis].is_ordered; };
  if (step.kind == reorder) return std::ranges::is_sorted(filtered(step.args, is_ordered));
  if (step.kind == parallel)
    return std::ranges::none_of(stage.loops | std::views::take(std::max<i64>(0, step.args[0])), is_ordered,
                                &Loop::axis);
  if ((step.kind != tile && step.kind != vectorize) || is_ordered(step.args[0])) return false;
  // The lanes of a vector go to one run of memory.
  const auto moves = [&](const Expr& subscript) { return uses_var(subscript, static_cast<VarId>(step.args[0])); };
  return step.kind == tile || std::ranges::none_of(stage.body->args[0]->args, moves);
}

/// The axis of a block's words stays as `block_dot` has made it.
bool touches_block(const Stage& stage, const Step& step) {
  using enum Step::Kind;
  const auto is_within_dot = [&](i64 axis) {
    return is_position(axis, stage.axes) && stage.axes[axis].is_within_dot;
  };
  if (step.kind == fuse_axes) return std::ranges::any_of(step.args, is_within_dot);
  return contains(std::array{tile, vectorize, split_axis, skip_zeros, factor_reduction}, step.kind) &&
         is_within_dot(step.args[0]);
}

}  // namespace

Rejection apply(Schedule& schedule, const Step& step) {
  if (!is_position(step.tensor, schedule.stages) || !schedule.stages[step.tensor].body || !has_valid_arity(step)) {
    return Rejection::bad_argument;
  }
  const bool changes_graph = info_of(step.kind).changes_graph;
  if (changes_graph && schedule.loops_begun) return Rejection::out_of_order;
  if (!keeps_order(schedule.stages[step.tensor], step)) return Rejection::must_keep_order;
  if (touches_block(schedule.stages[step.tensor], step)) return Rejection::bad_argument;
  const Rejection verdict = dispatch(schedule, step);
  if (verdict == Rejection::none && !changes_graph) schedule.loops_begun = true;
  return verdict;
}

Rejection apply(Schedule& schedule, const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    if (const Rejection verdict = apply(schedule, step); verdict != Rejection::none) return verdict;
  }
  return Rejection::none;
}

}  // namespace hone
