#include "actors/model_export.h"

#include <fmt/format.h>

#include <ranges>

#include "actors/ask.h"
#include "actors/best_records.h"
#include "backend/common/version.h"
#include "hone/error.h"
#include "kernel/language/c_names.h"

namespace hone::actors {
namespace {

/// About a second for each.
constexpr i64 trials_for_a_changed_task = 24;

void refuse_if_it_failed(Node& node, const JobSpec& spec, const ModelSpec& model) {
  if (model.digest.empty()) return;
  const Jobs checks = ask<Jobs>(node.system(), node.services().store, FindJobs{.checked_model = model.digest});
  for (const StoredJob& job : std::views::reverse(checks.jobs)) {
    if (is_cuda(Json::parse(job.spec).get<JobSpec>().target) != is_cuda(spec.target)) continue;
    const auto status = Json::parse(job.status).get<JobStatus>();
    if (!status.model || status.model->check != ModelCheck::failed) return;
    throw std::runtime_error(
        fmt::format("{} failed its check in job {}: {}; 'hone export --force' writes it anyway", model.path, job.id,
                    status.error));
  }
}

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
  return std::ranges::any_of(ask<Jobs>(node.system(), node.services().store, FindJobs{}).jobs, has_tuned_it);
}

}  // namespace

Json export_model(Node& node, const JobPlan& asked, const ModelSpec& model, const Json& request) {
  ModelRequest order{ModelRequest::Purpose::library, model, asked.tasks[0].target};
  order.folder = request.value("folder", "");
  if (!order.folder.starts_with('/')) throw InputError("a model's export needs a 'folder', as an absolute path");
  if (!request.value("force", false)) refuse_if_it_failed(node, asked.spec, model);
  std::vector<JobPlan> tasks;
  for (int task = 0; task < count_of(asked.tasks); ++task) find_machine(node, tasks.emplace_back(asked.only(task)));
  std::vector<std::string> warnings;
  std::optional<bool> is_from_earlier;
  double seconds = 0;
  for (int task = 0; task < count_of(tasks); ++task) {
    const JobPlan& plan = tasks[task];
    if (records_of(node, plan).empty()) {
      if (request.value("partial", false)) continue;
      if (!is_from_earlier) is_from_earlier = was_tuned_by_an_earlier_release(node, tasks, model);
      if (*is_from_earlier && !retune_briefly(node, plan, trials_for_a_changed_task)) {
        warnings.push_back(
            fmt::format("the task {} is new in this release, and is not tuned yet", plan.tasks[0].kernel.name));
        continue;
      }
    }
    const Record best = best_record(node, plan);
    order.target = plan.tasks[0].target;
    order.schedules[best.key.workload] = parse_trace(best.trace);
    seconds += static_cast<double>(asked.spec.calls_of(task)) * best.best_known_seconds();
  }
  const ModelReply reply = node.work_on_model(order);
  const Json described{{"name", kernel_name_for(model.path)},
                       {"best_seconds", seconds},
                       {"arguments", Json::parse(reply.arguments)}};
  return {{"files", Json::object()},
          {"written", reply.files},
          {"kernels", Json::array({described})},
          {"warnings", warnings}};
}

}  // namespace hone::actors
