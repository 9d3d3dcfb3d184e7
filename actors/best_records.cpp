#include "actors/best_records.h"

#include <fmt/format.h>

#include "actors/ask.h"
#include "codegen/version.h"

namespace hone::actors {

std::vector<Record> records_of(Node& node, const JobPlan& plan) {
  std::vector<Record> records =
      ask<RecordPage>(node.system(), node.services().store,
                      FindRecords{.key = plan.key_of(0), .least_seconds = plan.least_possible_seconds(0)})
          .records;
  std::erase_if(records, [](const Record& record) { return record.outcome != Outcome::ok; });
  return records;
}

void find_machine(Node& node, JobPlan& plan) {
  Target& target = plan.tasks[0].target;
  const bool is_named = !processor_named_by(plan.spec.target).empty();
  if ((!is_named && !target.is_gpu()) || !plan.spec.runner.empty() || plan.spec.estimated ||
      !records_of(node, plan).empty())
    return;
  const RecordKey wanted = plan.key_of(0);
  const std::string prefix = is_named ? Target{target.processor}.identity() : "sm_";
  for (const Record& latest :
       ask<RecordPage>(node.system(), node.services().store, FindLatest{wanted.workload}).records) {
    if (!latest.key.processor.starts_with(prefix) || latest.key.cold_cache != wanted.cold_cache ||
        (plan.spec.threads != 0 && latest.key.threads != plan.spec.threads))
      continue;
    std::string identity = latest.key.processor;
    const bool is_cold = identity.ends_with(cold_weights_suffix);
    if (is_cold) identity.resize(identity.size() - cold_weights_suffix.size());
    // That machine's cache decided it for a model.
    if (plan.spec.model && is_cold) target.cold_weights = plan.tasks[0].kernel.has_weights();
    target.processor.name = identity.substr(0, identity.find(' '));
    target.host.model = identity.substr(std::min(identity.size(), Target{target.processor}.identity().size()));
    target.threads = latest.key.threads;
    break;
  }
  if (!can_emulate(plan.spec.target) || !records_of(node, plan).empty()) return;
  JobSpec estimated = plan.spec;
  estimated.estimated = true;
  plan = node.plan(std::move(estimated));
}

Record best_record(Node& node, const JobPlan& plan) {
  for (bool rechecked = false;; rechecked = true) {
    const std::vector<Record> records = records_of(node, plan);
    for (const Record& record : records) {
      LoopTree tree;
      // What a plug-in has timed, Hone cannot time again.
      if ((record.codegen == codegen_version || !plan.spec.runner.empty()) &&
          replay(plan.tasks[0].kernel, parse_trace(record.trace), tree) == Rejection::none)
        return record;
    }
    if (records.empty() || rechecked) {
      const RecordKey key = plan.key_of(0);
      const std::string where = is_cuda(plan.spec.target)
                                    ? plan.spec.target
                                    : fmt::format("{} thread(s) of {}", key.threads, key.processor);
      throw std::runtime_error(fmt::format("{} has not been tuned with these sizes{} for {}; run 'hone tune' first",
                                           plan.spec.model ? plan.spec.model->path : plan.tasks[0].kernel.name,
                                           key.cold_cache           ? " and a cold cache"
                                           : plan.spec.cold_weights ? " and cold weights"
                                                                    : "",
                                           where));
    }
    // Only another code generator has built it. A short job checks and times its best schedules again.
    JobPlan recheck = plan;
    recheck.spec.model.reset();
    recheck.spec.cold_weights = plan.tasks[0].target.cold_weights;
    recheck.spec.plugins = {};
    recheck.spec.seconds = 0;
    recheck.spec.trials = std::min(count_of(records), 8);
    const i64 job = node.submit(recheck, false);
    while (!node.status(job, 1).ended()) {
      if (node.stopping()) throw std::runtime_error("the daemon is stopping");
    }
  }
}

}  // namespace hone::actors
