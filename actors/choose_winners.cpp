#include "actors/choose_winners.h"

#include "actors/best_records.h"
#include "backend/common/version.h"
#include "support/errors.h"

namespace hone::actors {
namespace {

/// About a second for each.
constexpr i64 trials_for_a_changed_task = 24;

/// An earlier release may have written some of its operators as other kernels. Its records, or its job, then show
/// that the model has been tuned all the same.
bool was_tuned_by_an_earlier_release(Node& node, const std::vector<JobPlan>& tasks, const ModelSpec& model) {
  const auto has_earlier_records = [&](const JobPlan& plan) {
    return std::ranges::any_of(records_of(node, plan),
                               [](const Record& record) { return record.codegen < codegen_version; });
  };
  if (2 * std::ranges::count_if(tasks, has_earlier_records) >= count_of(tasks)) return true;
  const auto has_tuned_it = [&](const StoredJob& job) {
    const auto spec = Json::parse(job.spec).get<JobSpec>();
    const auto timing_of = [](const JobSpec& each) {
      return std::tie(each.target, each.threads, each.cold_cache, each.cold_weights, each.estimated, each.runner);
    };
    if (!job.ended || !spec.model || timing_of(spec) != timing_of(tasks[0].spec)) return false;
    // The first release stored no digest.
    return spec.model->digest.empty() ? spec.model->path == model.path && spec.model->sizes == model.sizes
                                      : spec.model->digest == model.digest &&
                                            Json::parse(job.status).get<JobStatus>().state == JobState::finished;
  };
  return std::ranges::any_of(node.ask_store<Jobs>(FindJobs{}).jobs, has_tuned_it);
}

}  // namespace

TargetWinners stored_winners(Node& node, const JobPlan& plan, bool may_be_partial,
                             std::vector<std::string>& warnings) {
  std::vector<JobPlan> tasks;
  for (int task = 0; task < count_of(plan.tasks); ++task) find_machine(node, tasks.emplace_back(plan.only(task)));
  const Target* target = &plan.tasks[0].target;
  std::vector<Record> records;
  std::optional<bool> is_from_earlier;
  for (const JobPlan& task : tasks) {
    if (plan.spec.model && records_of(node, task).empty()) {
      if (may_be_partial) continue;
      if (!is_from_earlier) is_from_earlier = was_tuned_by_an_earlier_release(node, tasks, *plan.spec.model);
      if (*is_from_earlier && !retune_briefly(node, task, trials_for_a_changed_task)) {
        warnings.push_back(
            fmt::format("the task {} is new in this release, and is not tuned yet", task.tasks[0].kernel.name));
        continue;
      }
    }
    records.push_back(best_record(node, task));
    target = &task.tasks[0].target;
  }
  return {plan.spec.target, target->processor, target->threads, target->hardware.l2_bytes, std::move(records)};
}

TargetWinners matching_winners(const JobPlan& plan, TargetWinners given, std::vector<std::string>& warnings) {
  const std::vector<Record> records = std::exchange(given.records, {});
  for (const Task& task : plan.tasks) {
    const std::string key = task.kernel.key();
    const auto found = std::ranges::find(records, key, [](const Record& record) { return record.key.workload; });
    if (found != records.end()) {
      given.records.push_back(*found);
    } else {
      warnings.push_back(
          fmt::format("the record file has no winner for the task {}, so it is not tuned", task.kernel.name));
    }
  }
  if (given.records.empty()) {
    throw input_error("the record file has no winner for {}; it was written for another file, or other sizes",
                      plan.spec.model ? plan.spec.model->path : plan.spec.sources[0].path);
  }
  return given;
}

}  // namespace hone::actors
