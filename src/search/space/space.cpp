// The search space is generated, as in MetaSchedule. To sample a candidate, the target's graph rules and then its
// stage rules run over a fresh schedule, drawing decisions and applying primitives. The result is lowered, and
// postprocessors reject what is not worth building. A mutation is the same run with most decisions given.

#include "search/space/space.h"

#include "schedule/balance.h"

namespace hone {
namespace {

template <class Function>
std::vector<Function> look_up(const std::vector<std::string>& names, const std::map<std::string, Function>& known) {
  return mapped(names, [&](const std::string& name) {
    if (!known.contains(name)) throw std::invalid_argument("the target names an unknown rule: " + name);
    return known.at(name);
  });
}

/// A thread for each element, or a team where the elements are too few to fill the device.
Trace safe_gpu_schedule(const Task& task) {
  const Schedule schedule(task.kernel);
  const TeamTiling plain;
  Trace trace = plain_gpu_schedule(task.kernel);
  for (Step& step : trace.steps) {
    const TeamWork work = outline_teams(schedule, step.tensor);
    i64 team = 1;
    while (team < plain.threads && 8 * team < work.passes[0].inner_points() &&
           team * work.row_count() < task.target.hardware.cores * plain.threads)
      team *= 2;
    step.args = {plain.threads, team, plain.vector,
                 schedule.stages[step.tensor].body->size < 20 && !work.passes[0].inner.empty() ? 4 : 1};
  }
  return trace;
}

/// Along an axis that varies, a register tile gets a copy for each size that its tail can have.
bool has_too_many_tails(const Schedule& schedule, const Target& target) {
  // This admits a GEMM's tile with a range on each of its three axes, if its reduction is not unrolled far.
  constexpr double most_tiles = 4;
  return std::ranges::any_of(schedule.order(), [&](int tensor) {
    const Stage& stage = schedule.stages[tensor];
    double points = 1;
    for (int at = 0; at < count_of(stage.axes); ++at) {
      const StageAxis& axis = stage.axes[at];
      const bool is_vector = at == stage.vector_axis;
      const auto count = static_cast<double>(ceil_div(axis.register_tile(), is_vector ? stage.lanes : 1));
      points *= !axis.varying_length ? count : count * (count + 1) / 2 + (is_vector ? count : 0);
    }
    return points > 2 && points * static_cast<double>(stage.body->size) >
                             most_tiles * static_cast<double>(target.max_tile_operations);
  });
}

}  // namespace

Space::Space(const Task& task)
    : task_(task),
      start_(task.kernel),
      graph_rules_(look_up<rule::GraphRule>(task.target.graph_rules, {{"rescale", rule::rescale},
                                                                      {"skip-masked", rule::skip_masked},
                                                                      {"inline", rule::inline_stages},
                                                                      {"row-blocks", rule::row_blocks},
                                                                      {"dot-product", rule::dot_products},
                                                                      {"factor-reduction", rule::factor_reductions},
                                                                      {"stage-padding", rule::stage_padding},
                                                                      {"find-attention", rule::find_attention},
                                                                      {"repack", rule::repack_operands},
                                                                      {"split-k", rule::split_k}})),
      stage_rules_(look_up<rule::StageRule>(task.target.stage_rules, {{"compute-location", rule::compute_location},
                                                                      {"reshape-axes", rule::reshape_axes},
                                                                      {"register-tile", rule::register_tile},
                                                                      {"wide-vector-tile", rule::wide_vector_tile},
                                                                      {"cache-tile", rule::cache_tile},
                                                                      {"loop-order", rule::loop_order},
                                                                      {"border", rule::border},
                                                                      {"parallel", rule::parallel},
                                                                      {"pack", rule::pack},
                                                                      {"cache-write", rule::cache_write},
                                                                      {"fuse-attention", rule::fuse_attention},
                                                                      {"fuse-rows", rule::fuse_rows},
                                                                      {"tile-product", rule::tile_gemm},
                                                                      {"bind-threads", rule::bind_threads}})),
      postprocessors_(look_up<postprocessor::Check>(task.target.postprocessors,
                                                    {{"code-size", postprocessor::code_size},
                                                     {"registers", postprocessor::registers},
                                                     {"workspace", postprocessor::workspace},
                                                     {"vtcm", postprocessor::vtcm},
                                                     {"device-limits", postprocessor::device_limits}})) {}

std::optional<Candidate> Space::sample(Rng& rng, std::span<const Decision> earlier) {
  std::optional<Candidate> candidate = run_rules({start_, task_.target, rng, earlier, false});
  for (const Decision& decision : earlier) {
    if (candidate && decision.key.kind == Decision::Kind::custom) candidate->trace.decisions.push_back(decision);
  }
  return candidate;
}

std::optional<Candidate> Space::sample_uniformly(Rng& rng) {
  return run_rules({start_, task_.target, rng, {}, true});
}

Rejection Space::build(Sampler& sampler, LoopTree& tree) const {
  for (const rule::GraphRule apply_rule : graph_rules_) apply_rule(sampler);
  const std::vector<int> order = sampler.schedule.order();
  for (auto tensor = order.rbegin(); tensor != order.rend(); ++tensor) {
    rule::Draft draft{.tensor = *tensor, .register_tile = std::vector<i64>(max_axes, 1)};
    for (const rule::StageRule apply_rule : stage_rules_) apply_rule(sampler, draft);
  }
  if (task_.kernel.ranged) {
    if (!task_.target.is_gpu() && has_too_many_tails(sampler.schedule, task_.target)) return Rejection::code_size;
    sampler.schedule = fixed_at_anchor(std::move(sampler.schedule));
  }
  Rejection verdict = resolve(sampler.schedule, tree);
  for (const postprocessor::Check check : postprocessors_) {
    if (verdict == Rejection::none) verdict = check(tree, task_.target);
  }
  return verdict;
}

std::optional<Candidate> Space::run_rules(Sampler sampler) {
  Candidate candidate;
  Rejection verdict = Rejection::none;
  try {
    verdict = build(sampler, candidate.tree);
  } catch (const std::overflow_error&) {
    verdict = Rejection::overflow;
  }
  if (verdict != Rejection::none) {
    ++rejections_[verdict];
    return std::nullopt;
  }
  candidate.trace = std::move(sampler.trace);
  candidate.hash = candidate.tree.hash();
  return candidate;
}

std::optional<Candidate> Space::replay(Trace trace) const {
  Candidate candidate{std::move(trace)};
  if (hone::replay(task_.kernel, candidate.trace, candidate.tree) != Rejection::none ||
      candidate.tree.is_for_gpu() != task_.target.is_gpu())
    return std::nullopt;
  candidate.hash = candidate.tree.hash();
  return candidate;
}

Trace plain_gpu_schedule(const Kernel& kernel) {
  const TeamTiling plain;
  Trace trace;
  for (const int tensor : Schedule(kernel).order())
    trace.steps.push_back({Step::Kind::bind, tensor, {plain.threads, plain.team, plain.vector, plain.unroll}});
  return trace;
}

Trace safe_schedule(const Task& task) {
  if (task.target.is_gpu()) return safe_gpu_schedule(task);
  Rng unused(0);
  Sampler steps(Schedule(task.kernel), task.target, unused, {}, false);
  for (const int tensor : steps.schedule.order()) {
    const Stage& stage = steps.schedule.stages[tensor];
    const i64 lanes = rule::lanes_for(stage, task.target);
    const int rank = count_of(stage.shape);
    const int along = rank > 0 && (stage.shape.back() >= lanes || stage.reducer == Reducer::none)
                          ? rank - 1
                          : count_of(stage.axes) - 1;
    const bool simple = stage.body->size < 20;
    if (along >= 0) {
      steps.apply(Step::Kind::tile, tensor,
                  {along, std::min(stage.axes[along].extent, simple ? 2 * lanes : lanes)});
      steps.apply(Step::Kind::vectorize, tensor, {along, lanes});
    }
    if (simple && rank > 1 && stage.reducer != Reducer::none) {
      steps.apply(Step::Kind::tile, tensor, {rank - 2, std::min<i64>(stage.shape[rank - 2], 4)});
    }
    steps.apply(Step::Kind::border, tensor, {static_cast<i64>(simple ? Border::specialize : Border::split)});
    if (task.target.threads > 1)
      steps.apply(Step::Kind::parallel, tensor, {loops_to_share(stage, task.target.threads), 1});
  }
  return std::move(steps.trace);
}

}  // namespace hone
