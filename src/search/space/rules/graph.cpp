#include "search/space/rules.h"

namespace hone::rule {
namespace {

/// How often each element of a stage would be computed if it were inlined.
double recomputation(const Schedule& schedule, int tensor) {
  double reads = 0;
  for (const int id : schedule.consumers_of(tensor)) {
    const Stage& consumer = schedule.stages[id];
    reads += count_of(loads_in(consumer.body, tensor)) * points_of(consumer) +
             count_of(loads_in(consumer.epilogue, tensor)) * points_of(consumer, true);
  }
  return reads / points_of(schedule.stages[tensor]);
}

/// How often a stage reads each element of a tensor, at the anchor.
double reuse_of(const Schedule& schedule, int tensor, int source) {
  return points_of(schedule.stages[tensor]) /
         static_cast<double>(value_at(elements_in(schedule.stages[source].lengths), schedule.anchor));
}

/// Whether a stage turns narrow integers into more bytes ahead of time, which would undo their quantisation.
bool expands_weights(const Schedule& schedule, int tensor) {
  const Stage& stage = schedule.stages[tensor];
  const auto bytes_in = [&](int id) {
    return product_of(schedule.stages[id].shape) * bytes_of(schedule.stages[id].type);
  };
  const auto is_codes = [&](int id) { return bytes_of(schedule.stages[id].type) == 1; };
  return schedule.is_known_ahead_of_time(tensor) && std::ranges::any_of(stage.reads, is_codes) &&
         bytes_in(tensor) > sum_of<i64>(stage.reads, bytes_in);
}

bool fuse_with_a_reduction(Sampler& sampler, int tensor) {
  const std::vector<int> producers = sampler.schedule.stages[tensor].reads;
  return std::any_of(producers.rbegin(), producers.rend(),
                     [&](int producer) { return sampler.apply(Step::Kind::fuse_epilogue, tensor, {producer}); });
}

}  // namespace

double points_of(const Stage& stage, bool spatial_only) {
  double points = 1;
  for (const StageAxis& axis : stage.axes)
    points *= axis.reduce && spatial_only ? 1 : static_cast<double>(axis.usual_length());
  return points;
}

void inline_stages(Sampler& sampler) {
  for (const int tensor : sampler.schedule.order()) {
    const Stage& stage = sampler.schedule.stages[tensor];
    if (!stage.body || stage.reducer != Reducer::none || fuse_with_a_reduction(sampler, tensor)) continue;
    if (stage.role == Role::output || stage.is_stored_whole) continue;
    const double repeats = recomputation(sampler.schedule, tensor);
    const double wasted = (repeats - 1) * operations_in(stage.body, 8);
    // A stage that is known ahead of time costs a call nothing if it is left as it is.
    const bool free = repeats <= 1 && !sampler.schedule.is_known_ahead_of_time(tensor);
    // A GPU can do far more arithmetic in the time of a trip through memory.
    const double affordable = sampler.target.is_gpu() ? 32 : 4;
    if (free || (sampler.target.is_gpu() && expands_weights(sampler.schedule, tensor)) ||
        sampler.choose_whether({Kind::inline_stage, tensor}, wasted <= affordable ? 0.7 : 0.15)) {
      sampler.apply(Step::Kind::inline_stage, tensor);
    }
  }
}

void factor_reductions(Sampler& sampler) {
  const int threads = sampler.target.threads;
  for (const int tensor : sampler.schedule.order()) {
    const Stage& stage = sampler.schedule.stages[tensor];
    const double results = points_of(stage, true);
    const double terms = points_of(stage) / results;
    if (threads == 1 || stage.recurrence >= 0 || terms < 64 * threads || results > 4 * terms) continue;
    const auto axis =
        std::ranges::find_if(stage.axes, [&](auto& each) { return each.reduce && each.usual_length() >= threads; });
    if (axis == stage.axes.end()) continue;
    const double need = results < 4 * threads ? 4 : 0.1;
    std::vector<Sampler::Option> options{{1, 1}, {threads, need}};
    if (axis->usual_length() >= i64{4} * threads) options.push_back({i64{4} * threads, need / 8});
    const i64 parts = sampler.choose({Kind::factor_reduction, tensor}, options);
    if (parts > 1) sampler.apply(Step::Kind::factor_reduction, tensor, {axis - stage.axes.begin(), parts});
  }
}

void stage_padding(Sampler& sampler) {
  // To copy an element takes about as long as four multiply-adds, which this many make small.
  constexpr double least_copied_reuse = 64;
  for (const int tensor : sampler.schedule.order()) {
    const Expr body = sampler.schedule.stages[tensor].body;
    // The stage that packs an operand for dot instructions pads it as well.
    if (has_node(body, Node::Kind::word) || sampler.schedule.stages[tensor].recurrence >= 0) continue;
    std::vector<int> padded;
    std::vector<int> varying;
    for_each_node(body, [&](const Node& node) {
      if (node.kind != Node::Kind::guarded || node.args[0]->kind != Node::Kind::load) return;
      if (!contains(padded, node.args[0]->tensor)) padded.push_back(node.args[0]->tensor);
      if (std::ranges::any_of(node.conditions, &Index::has_sizes, &Condition::value))
        varying.push_back(node.args[0]->tensor);
    });
    for (const int source : padded) {
      // At an anchor, each guard is settled when the code is built. Over the range most have to be tested in the
      // hot loop, and no trial shows what that costs.
      const bool is_needed =
          contains(varying, source) && reuse_of(sampler.schedule, tensor, source) >= least_copied_reuse;
      if (is_needed || sampler.choose_whether({Kind::padding, tensor, source}))
        sampler.apply(Step::Kind::stage_padding, tensor, {source});
    }
  }
}

}  // namespace hone::rule
