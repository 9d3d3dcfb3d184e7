#include "actors/best_records.h"

#include <fmt/format.h>

#include "backend/common/version.h"
#include "hone/error.h"
#include "service/tuning/anchor_tasks.h"
#include "support/shell.h"

namespace hone::actors {

namespace {

constexpr int most_rechecked = 8;
constexpr size_t most_hints = 4;

bool fits(const JobPlan& plan, const Record& record) {
  LoopTree tree;
  return replay(plan.tasks[0].kernel, parse_trace(record.trace), tree) == Rejection::none;
}

/// The flags with which a command would find this key's records, if any would.
std::optional<std::string> flags_for(Node& node, const JobPlan& plan, const RecordKey& key) {
  JobSpec spec = plan.spec;
  spec.runner = "";
  spec.threads = key.threads;
  spec.cold_cache = key.cold_cache;
  spec.estimated = key.estimated;
  spec.cold_weights = key.cold_weights;
  const std::string name = key.machine.substr(0, key.machine.find(' '));
  for (const std::string& target : node.targets().names_for(name)) {
    spec.target = target;
    try {
      JobPlan other = node.plan(spec);
      find_machine(node, other);
      if (other.key_of(0) != key) continue;
    } catch (const InputError&) {
      continue;  // The name is not one of that family's.
    }
    return fmt::format("--target {}{}{}{}{}", shell_word(target),
                       is_cuda(target) ? "" : fmt::format(" --threads {}", key.threads),
                       spec.cold_cache ? " --cold-cache" : "", spec.cold_weights ? " --cold-weights" : "",
                       spec.estimated ? " --estimate" : "");
  }
  return std::nullopt;
}

std::string not_tuned_message(Node& node, const JobPlan& plan) {
  const RecordKey key = plan.key_of(0);
  const std::string where = is_cuda(plan.spec.target)
                                ? plan.spec.target
                                : fmt::format("{} thread(s) of {}", key.threads, key.processor_text());
  std::string message = fmt::format("{} has not been tuned with these sizes{} for {}; run 'hone tune' first",
                                    plan.spec.model ? plan.spec.model->path : plan.tasks[0].kernel.name,
                                    key.cold_cache           ? " and a cold cache"
                                    : plan.spec.cold_weights ? " and cold weights"
                                                             : "",
                                    where);
  std::vector<RecordKey> told;
  for (const Record& other : node.ask_store<RecordPage>(FindLatest{key.workload}).records) {
    if (other.key == key || told.size() == most_hints || std::ranges::count(told, other.key) > 0) continue;
    const std::optional<std::string> flags = flags_for(node, plan, told.emplace_back(other.key));
    message += fmt::format("\n  it has been tuned for {}{}", other.key.processor_text(),
                           flags ? "; to use that, give " + *flags : "");
  }
  return message;
}

}  // namespace

std::vector<Record> records_of(Node& node, const JobPlan& plan) {
  std::vector<Record> records =
      node.ask_store<RecordPage>(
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
  for (const Record& latest : node.ask_store<RecordPage>(FindLatest{wanted.workload}).records) {
    if (latest.key.estimated || !latest.key.runner.empty() || !latest.key.machine.starts_with(prefix) ||
        latest.key.cold_cache != wanted.cold_cache ||
        (plan.spec.threads != 0 && latest.key.threads != plan.spec.threads))
      continue;
    const std::string& identity = latest.key.machine;
    // For a model, that machine's cache size decided whether the weights were timed cold.
    if (plan.spec.model && latest.key.cold_weights) target.cold_weights = plan.tasks[0].kernel.has_weights();
    target.processor.name = identity.substr(0, identity.find(' '));
    target.hardware.model = identity.substr(std::min(identity.size(), Target{target.processor}.identity().size()));
    target.threads = latest.key.threads;
    break;
  }
  if (target.is_gpu() || !records_of(node, plan).empty()) return;
  JobSpec spec = plan.spec;
  spec.estimated = true;
  JobPlan estimated = node.plan(std::move(spec));
  if (can_emulate(plan.spec.target) || !records_of(node, estimated).empty()) plan = std::move(estimated);
}

bool retune_briefly(Node& node, JobPlan plan, i64 trials) {
  plan.spec.model.reset();
  plan.spec.cold_weights = plan.tasks[0].target.cold_weights;
  plan.spec.plugins = {};
  plan.spec.seconds = 0;
  plan.spec.when_free = false;
  plan = with_anchor_tasks(std::move(plan));
  plan.spec.trials = trials * count_of(plan.tasks);
  if (!node.can_run(plan)) return false;
  const i64 job = node.submit(plan, false);
  while (!node.status(job, 1).ended()) {
    if (node.stopping()) throw std::runtime_error("the daemon is stopping");
  }
  return true;
}

Record best_record(Node& node, const JobPlan& plan) {
  std::vector<Record> records = records_of(node, plan);
  // The first record nearly always serves, so the others are not replayed.
  const auto first_that_fits = [&](const auto& is_wanted) {
    return std::ranges::find_if(records,
                                [&](const Record& record) { return is_wanted(record) && fits(plan, record); });
  };
  // Hone cannot repeat a plug-in runner's timing, so that is trusted. Its own must be current and checked.
  const auto is_sound = [&](const Record& record) {
    return !plan.spec.runner.empty() ||
           (record.codegen == codegen_version && (record.checked || plan.spec.estimated));
  };
  auto best = first_that_fits(is_sound);
  if (best != records.end()) return *best;
  // Another code generator has built it, or its time is false. A short job checks and times the best schedules
  // again.
  const i64 fitting = std::ranges::count_if(records, [&](const Record& record) { return fits(plan, record); });
  if (fitting > 0 && retune_briefly(node, plan, std::min<i64>(fitting, most_rechecked)))
    records = records_of(node, plan);
  best = first_that_fits(is_sound);
  // There is no device to time it on. The schedule is still valid, and only its time may be stale.
  if (best == records.end()) best = first_that_fits(std::mem_fn(&Record::checked));
  if (best == records.end()) throw std::runtime_error(not_tuned_message(node, plan));
  return *best;
}

}  // namespace hone::actors
