#include "service/tuning/anchor_tasks.h"

namespace hone {
namespace {

/// A call this long is far past a thread's start-up.
constexpr double saturated_seconds = 1.5e-3;
/// The L2 cache of a recent Xeon core, which is among the largest.
constexpr double saturated_bytes = 2 << 20;
/// An anchor is not worth a search unless it has this much more work than the one before.
constexpr double least_growth = 2;

/// Whether larger sizes want the same schedule. Large weights make a call long while its rows still fit in the
/// cache, and a schedule that relies on that is slow with more rows.
bool is_saturated(const Kernel& kernel, const SizeValues& anchor) {
  const Kernel fixed = kernel.at(anchor);
  const double bytes = sum_of(fixed.arguments(), [&](int id) {
    return fixed.tensors[id].role == Role::weight ? 0 : fixed.tensors[id].bytes();
  });
  return seconds_by_work(fixed, anchor) >= saturated_seconds && bytes >= saturated_bytes;
}

/// For each anchor, the one whose task stands for it.
std::vector<int> stand_ins(const Kernel& kernel, const std::vector<SizeValues>& anchors, bool are_typical) {
  std::vector<int> chosen{0};
  const Index work = kernel.work();
  for (int at = 1; at < count_of(anchors); ++at) {
    const SizeValues& before = anchors[chosen.back()];
    const double growth =
        static_cast<double>(value_at(work, anchors[at])) / static_cast<double>(value_at(work, before));
    const bool is_needed = are_typical ? growth != 1 : growth >= least_growth && !is_saturated(kernel, before);
    chosen.push_back(is_needed ? at : chosen.back());
  }
  return chosen;
}

bool is_decoder(const JobPlan& plan) { return plan.spec.model && plan.spec.model->context > 0; }

const Kernel* first_with_ranges(const JobPlan& plan) {
  for (const auto& [kernel, target] : plan.tasks) {
    if (kernel.ranged || !kernel.sizes.empty()) return kernel.ranged ? kernel.ranged.get() : &kernel;
  }
  return nullptr;
}

/// What one second of a call counts for at each anchor. The aim is the geometric mean of the whole's speed over
/// them, so each counts alike, and the sum is scaled to the time at the middle one.
std::vector<double> importance_at(const JobPlan& plan, int task, const std::vector<SizeValues>& anchors) {
  const std::vector<double> totals = mapped(anchors, [&](const SizeValues& anchor) {
    return sum_of(plan.spec.model ? numbers_below(count_of(plan.tasks)) : std::vector{task}, [&](int each) {
      return static_cast<double>(plan.spec.calls_of(each)) * seconds_by_work(plan.tasks[each].kernel, anchor);
    });
  });
  return mapped(totals, [&](double total) { return totals[totals.size() / 2] / total / count_of(totals); });
}

}  // namespace

JobPlan with_anchor_tasks(JobPlan plan) {
  const Kernel* first = first_with_ranges(plan);
  if (!first || !plan.spec.importance.empty()) return plan;
  if (is_decoder(plan)) {
    // It reads a prompt in whole chunks, and then generates a token at a time.
    for (const auto& [name, range] : first->sizes)
      plan.spec.typical.try_emplace(
          name, name == decoder_tokens ? std::vector<i64>{1, range.high} : std::vector{range.high / 2});
  }
  JobPlan searched = plan;
  JobSpec& spec = searched.spec;
  searched.tasks = {};
  spec.sources = {};
  spec.call_counts = {};
  spec.nodes = {};

  std::vector<double> importance;
  for (int task = 0; task < count_of(plan.tasks); ++task) {
    const Kernel& kernel = plan.tasks[task].kernel;
    // All of a model's kernels have the same sizes, or none.
    const std::vector<SizeValues> anchors = anchors_of((spec.model ? *first : kernel).sizes, spec.typical);
    if (!spec.model || importance.empty()) importance = importance_at(plan, task, anchors);
    const std::vector<int> chosen = stand_ins(kernel, anchors, !spec.typical.empty());
    for (int at = 0; at < count_of(anchors); ++at) {
      if (chosen[at] == at) {
        const bool varies = !kernel.sizes.empty();
        searched.tasks.push_back({varies ? kernel.at(anchors[at]) : kernel, plan.tasks[task].target});
        spec.sources.emplace_back(plan.spec.sources[task]).anchor = searched.tasks.back().kernel.anchor;
        spec.call_counts.push_back(plan.spec.calls_of(task));
        if (is_position(task, plan.spec.nodes)) spec.nodes.push_back(plan.spec.nodes[task]);
        spec.importance.push_back(0);
      }
      spec.importance.back() +=
          importance[at] * seconds_by_work(kernel, anchors[at]) / seconds_by_work(kernel, anchors[chosen[at]]);
    }
  }
  return searched;
}

std::vector<std::vector<int>> tasks_by_range(const JobPlan& plan) {
  std::vector<std::vector<int>> groups;
  for (int task = 0; task < count_of(plan.tasks); ++task) {
    const std::shared_ptr<const Kernel>& ranged = plan.tasks[task].kernel.ranged;
    if (!ranged) continue;
    if (groups.empty() || plan.tasks[groups.back()[0]].kernel.ranged->name != ranged->name) groups.emplace_back();
    groups.back().push_back(task);
  }
  return groups;
}

std::vector<SizeValues> anchors_to_check(const JobPlan& plan) {
  const Kernel* first = first_with_ranges(plan);
  std::vector<SizeValues> anchors = first ? anchors_of(first->sizes, plan.spec.typical) : std::vector<SizeValues>();
  if (is_decoder(plan) && !anchors.empty() && anchors[0].size() > 1) {
    // Untuned code would take minutes over a whole chunk, so it gets a few tokens. One alone is timed.
    constexpr i64 few_tokens = 3;
    return {{anchors[0][0], std::min(few_tokens, first->sizes[1].range.high)}, {anchors[0][0], 1}};
  }
  anchors.resize(std::min(anchors.size(), anchors.size() / 2 + 1));
  return anchors;
}

}  // namespace hone
