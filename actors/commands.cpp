#include "actors/commands.h"

#include <fmt/format.h>

#include "actors/ask.h"
#include "actors/node.h"
#include "actors/overview.h"
#include "codegen/version.h"
#include "hone/error.h"
#include "lower/c_header.h"

namespace hone::actors {
namespace {

using Product = BuildRequest::Product;

constexpr i64 page_records = 500;
constexpr i64 most_samples = 1000;
constexpr double longest_wait_seconds = 5;

JobPlan plan_of(Node& node, const Json& request) { return node.plan(request.at("spec").get<JobSpec>()); }

std::vector<Record> records_of(Node& node, const JobPlan& plan, int task) {
  std::vector<Record> records =
      ask<RecordPage>(node.system(), node.services().store, FindRecords{plan.key_of(task)}).records;
  std::erase_if(records, [](const Record& record) { return record.outcome != Outcome::ok; });
  return records;
}

/// A named processor may have been tuned on a worker that is not here just now. The plan then follows its records.
void find_machine(Node& node, JobPlan& plan, int task) {
  if (processor_named_by(plan.spec.target).empty() || !records_of(node, plan, task).empty()) return;
  Target& target = plan.tasks[task].target;
  RecordKey wanted = plan.key_of(task);
  wanted.processor = Target{target.processor}.identity();
  wanted.threads = plan.spec.threads;
  for (const Record& latest : ask<RecordPage>(node.system(), node.services().store, FindLatest{wanted}).records) {
    target.host.model = latest.key.processor.substr(wanted.processor.size());
    target.threads = latest.key.threads;
  }
}

Record best_record(Node& node, JobPlan& plan, int task) {
  find_machine(node, plan, task);
  for (bool rechecked = false;; rechecked = true) {
    const std::vector<Record> records = records_of(node, plan, task);
    for (const Record& record : records) {
      LoopTree tree;
      if (record.codegen == codegen_version &&
          replay(plan.tasks[task].kernel, parse_trace(record.trace), tree) == Rejection::none)
        return record;
    }
    if (records.empty() || rechecked) {
      const RecordKey key = plan.key_of(task);
      throw std::runtime_error(fmt::format(
          "{} has not been tuned with these sizes for {} thread(s){} of {}; run 'hone tune' first",
          plan.tasks[task].kernel.name, key.threads, key.cold_cache ? " and a cold cache" : "", key.processor));
    }
    // Only another code generator has built it. A short job checks and times its best schedules again.
    JobPlan recheck{plan.spec, {plan.tasks[task]}, plan.need};
    recheck.spec.sources = {plan.spec.sources[task]};
    recheck.spec.seconds = 0;
    recheck.spec.trials = std::min(count_of(records), 8);
    const i64 job = node.submit(recheck, false);
    while (!node.status(job, 1).ended()) {
      if (node.stopping()) throw std::runtime_error("the daemon is stopping");
    }
  }
}

/// Gives a file's extension and its text.
std::pair<std::string, std::string> render(Node& node, const JobPlan& plan, const Trace& trace,
                                           const std::string& form) {
  const Task& task = plan.tasks[0];
  if (form == "llvm" || form == "asm") {
    const Product product = form == "asm" ? Product::assembly : Product::llvm_ir;
    return {form == "asm" ? "s" : "ll",
            node.site().build({0, product, plan.spec.sources[0], trace, task.target}).files.begin()->second};
  }
  LoopTree tree;
  if (replay(task.kernel, trace, tree) != Rejection::none)
    throw std::runtime_error("the schedule does not fit the kernel");
  if (form == "loops") return {"loops", to_text(tree)};
  if (form != "trace")
    throw InputError(fmt::format("a CPU schedule cannot be shown as '{}'; use trace, loops, llvm or asm", form));
  std::vector<std::string> names;
  names.reserve(tree.buffers.size());
  for (const Buffer& buffer : tree.buffers) names.push_back(buffer.name);
  return {"trace", to_text(trace, names)};
}

double seconds_of(const Record& record) {
  return record.confirmed_seconds > 0 ? record.confirmed_seconds : record.seconds;
}

Json show(Node& node, const Json& request) {
  JobPlan plan = plan_of(node, request);
  const Record best = best_record(node, plan, 0);
  const auto form = request.at("as").get<std::string>();
  return {{"name", plan.tasks[0].kernel.name},
          {"best_seconds", seconds_of(best)},
          {"as", form},
          {"text", render(node, plan, parse_trace(best.trace), form).second}};
}

Json sample(Node& node, const Json& request) {
  const JobPlan plan = plan_of(node, request);
  const auto count = request.at("count").get<i64>();
  if (count < 1 || count > most_samples) throw InputError(fmt::format("the count is 1 to {}", most_samples));
  const auto form = request.at("as").get<std::string>();
  const auto model = make_cost_model("prior", plan.spec.seed);
  Json files = Json::object();
  for (const Candidate& candidate :
       make_policy("replay-trace", plan.tasks[0], *model, plan.spec.seed)->ask(static_cast<int>(count))) {
    if (node.stopping()) throw std::runtime_error("the daemon is stopping");
    if (form != "asm")
      node.site().build({0, Product::candidate, plan.spec.sources[0], candidate.trace, plan.tasks[0].target});
    const auto [extension, text] = render(node, plan, candidate.trace, form);
    files[fmt::format("{}_{:04}.{}", plan.tasks[0].kernel.name, files.size(), extension)] = text;
  }
  return {{"files", files}};
}

Json export_libraries(Node& node, const Json& request) {
  JobPlan plan = plan_of(node, request);
  Json files = Json::object();
  for (int task = 0; task < count_of(plan.tasks); ++task) {
    const Trace trace = parse_trace(best_record(node, plan, task).trace);
    for (const auto& [name, bytes] :
         node.site().build({0, Product::library, plan.spec.sources[task], trace, plan.tasks[task].target}).files) {
      files[name] = Json::binary({bytes.begin(), bytes.end()});
    }
  }
  return {{"files", files}};
}

Json submit(Node& node, const Json& request) {
  const JobPlan plan = plan_of(node, request);
  for (const Task& task : plan.tasks) {
    if (request.value("for_export", false)) check_exportable(task.kernel);
  }
  return {{"job", node.submit(plan, request.value("may_wait", false))}};
}

Json job_status(Node& node, const Json& request) {
  return node.status(request.at("job").get<i64>(),
                     std::clamp(request.value("wait", 0.0), 0.0, longest_wait_seconds));
}

template <void (Node::*steer)(i64)>
Json steer_job(Node& node, const Json& request) {
  (node.*steer)(request.at("job").get<i64>());
  return job_status(node, request);
}

Json list_records(Node& node, const Json& request) {
  const auto job = request.value("job", i64{0});
  if (request.contains("job")) node.status(job, 0);
  const auto page = ask<RecordPage>(node.system(), node.services().store,
                                    ListRecords{job, request.value("after", i64{0}), page_records});
  std::vector<std::string> lines(page.records.size());
  std::ranges::transform(page.records, lines.begin(), to_line);
  return {{"lines", lines}, {"last", page.last_id}};
}

Json import_records(Node& node, const Json& request) {
  MergeRecords merge;
  Json damaged = Json::array();
  const auto lines = request.at("lines").get<std::vector<std::string>>();
  for (size_t at = 0; at < lines.size(); ++at) {
    if (lines[at].find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      merge.records.push_back(parse_record(lines[at]));
    } catch (const InputError& error) {
      damaged.push_back({{"index", at}, {"message", error.what()}});
    }
  }
  const size_t valid = merge.records.size();
  return {{"valid", valid},
          {"added", ask<i64>(node.system(), node.services().store, std::move(merge))},
          {"damaged", damaged}};
}

}  // namespace

Json execute(Node& node, const std::string& command, const Json& request) {
  if (command == "hello") return {{"version", HONE_VERSION}};
  if (command == "jobs") return {{"jobs", node.jobs()}};
  if (command == "status") return daemon_status(overview_of(node));
  if (command == "workers") return {{"workers", workers_of(overview_of(node))}};
  if (command == "recheck_workers") {
    node.recheck_workers();
    return Json::object();
  }
  static const std::map<std::string, Json (*)(Node&, const Json&)> commands{{"submit", submit},
                                                                            {"job", job_status},
                                                                            {"pause", steer_job<&Node::pause>},
                                                                            {"resume", steer_job<&Node::resume>},
                                                                            {"cancel", steer_job<&Node::cancel>},
                                                                            {"show", show},
                                                                            {"sample", sample},
                                                                            {"export", export_libraries},
                                                                            {"records", list_records},
                                                                            {"import", import_records}};
  const auto found = commands.find(command);
  if (found == commands.end()) throw InputError(fmt::format("the daemon has no command '{:.40}'", command));
  return found->second(node, request);
}

}  // namespace hone::actors
