#include "actors/commands.h"

#include <future>

#include "actors/best_records.h"
#include "actors/export.h"
#include "actors/overview.h"
#include "backend/c/c_source.h"
#include "kernel/language/c_names.h"
#include "service/plugin/documents.h"
#include "service/report/report.h"
#include "support/errors.h"

namespace hone::actors {
namespace {

using Output = BuildRequest::Output;

constexpr i64 page_records = 500;
constexpr i64 most_samples = 1000;
constexpr double longest_wait_seconds = 5;

JobPlan plan_of(Node& node, const Json& request) { return node.plan(request.at("spec").get<JobSpec>()); }

struct Rendering {
  std::string extension;
  std::string text;
  i64 spill_bytes = 0;
};

/// With `build`, it also makes sure that the schedule compiles.
Rendering render(Node& node, const JobPlan& plan, const Trace& trace, const std::string& form, bool build) {
  const Task& task = plan.tasks[0];
  const bool on_gpu = task.target.is_gpu();
  const auto produce = [&](Output output) {
    return node.executor().build({0, output, plan.spec.sources[0], trace, task.target});
  };
  if (form != "trace" && form != "loops" && form != "asm" && form != (on_gpu ? "cuda" : "llvm") &&
      (on_gpu || form != "c")) {
    throw input_error("a {} schedule cannot be shown as '{:.40}'; use trace, loops, {} or asm",
                      on_gpu ? "GPU" : "CPU", form, on_gpu ? "cuda" : "c, llvm");
  }
  if (form == "asm") {
    const BuildResult built = produce(Output::assembly);
    return {on_gpu ? "ptx" : "s", built.files.begin()->second, built.artifact.spill_bytes};
  }
  const i64 spill_bytes = build ? produce(Output::candidate).artifact.spill_bytes : 0;
  if (form == "llvm" || form == "cuda")
    return {on_gpu ? "cu" : "ll", produce(on_gpu ? Output::cuda_source : Output::llvm_ir).files.begin()->second,
            spill_bytes};
  LoopTree tree;
  if (replay(task.kernel, trace, tree) != Rejection::none)
    throw std::runtime_error("the schedule does not fit the kernel");
  if (form == "loops") return {form, to_text(tree), spill_bytes};
  if (form == "c") return {form, c_source(tree), spill_bytes};
  return {form, to_text(trace, mapped(tree.buffers, &Buffer::name)), spill_bytes};
}

/// Schedules of a kernel with run-time sizes are drawn at its middle anchor.
Task task_to_sample(const JobPlan& plan) {
  const auto& [kernel, target] = plan.tasks[0];
  if (kernel.sizes.empty()) return plan.tasks[0];
  const std::vector<SizeValues> anchors = anchors_of(kernel.sizes, {});
  return {kernel.at(anchors[anchors.size() / 2]), target};
}

Trace for_whole_range(const Task& sampled, Trace trace) {
  trace.anchor = sampled.kernel.anchor;
  return trace.anchor.empty() ? trace : Trace{.regimes = {trace}};
}

/// Most machines have no GPU to tune on, so its code can be seen without one.
std::string untuned_text(Node& node, const JobPlan& plan, const std::string& form) {
  const auto model = make_cost_model("prior", 0);
  const Task task = task_to_sample(plan);
  const auto policy = make_policy("evolutionary", task, *model, 0);
  const std::string text = render(node, plan, for_whole_range(task, policy->ask(1).at(0).trace), form, false).text;
  const char* comment = form == "cuda" || form == "asm" ? "//" : "#";
  return fmt::format("{} Never tuned or run: this is the analytic estimate's choice.\n{}", comment, text);
}

Json show_task(Node& node, JobPlan plan, const std::string& form) {
  const auto without_time = [&](const std::string& text) -> Json {
    return {{"name", plan.tasks[0].kernel.name}, {"best_seconds", nullptr}, {"as", form}, {"text", text}};
  };
  if (form == "kernel") return without_time(plan.spec.sources[0].text);
  find_machine(node, plan);
  if (plan.tasks[0].target.is_gpu() && records_of(node, plan).empty())
    return without_time(untuned_text(node, plan, form));
  const Record best = best_record(node, plan);
  return {{"name", plan.tasks[0].kernel.name},
          {"best_seconds", best.best_known_seconds()},
          {"estimated", best.key.estimated},
          {"as", form},
          {"text", render(node, plan, parse_trace(best.trace), form, false).text}};
}

Json show(Node& node, const Json& request) {
  const JobPlan plan = plan_of(node, request);
  const auto form = request.at("as").get<std::string>();
  if (!plan.spec.model) return show_task(node, plan.only(0), form);
  Json tasks = Json::array();
  std::string text;
  for (int task = 0; task < count_of(plan.tasks); ++task) {
    Json& shown = tasks.emplace_back(show_task(node, plan.only(task), form));
    shown["weight"] = plan.spec.calls_of(task);
    if (is_position(task, plan.spec.nodes)) shown["nodes"] = plan.spec.nodes[task];
    text += fmt::format("{}# {}, run {} time(s)\n{}", task == 0 ? "" : "\n", plan.tasks[task].kernel.name,
                        plan.spec.calls_of(task), shown["text"].get<std::string>());
  }
  return {{"name", kernel_name_for(plan.spec.model->path)}, {"as", form}, {"text", text}, {"tasks", tasks}};
}

Json sample_task(Node& node, JobPlan plan, const Json& request) {
  // Nothing is run, so it does not matter which extensions the device lacks.
  plan.tasks[0].target.processor.extensions = node.targets().resolve(plan.spec).first.extensions;
  const auto count = request.at("count").get<i64>();
  if (count < 1 || count > most_samples) throw input_error("the count is 1 to {}", most_samples);
  const auto form = request.at("as").get<std::string>();
  const auto model = make_cost_model("prior", plan.spec.seed);
  const Task task = task_to_sample(plan);
  const auto policy = make_policy("replay-trace", task, *model, plan.spec.seed);
  const i64 width = std::max(1, node.executor().offer().builders);
  Json files = Json::object();
  // Up to `count` candidates that spill registers are skipped. There is a limit since some kernels always spill.
  for (i64 spare = count; count_of(files) < count;) {
    if (node.stopping()) throw std::runtime_error("the daemon is stopping");
    std::vector<std::future<Rendering>> renderings;
    for (Candidate& candidate : policy->ask(static_cast<int>(std::min(4 * width, count - count_of(files))))) {
      renderings.push_back(
          std::async(std::launch::async, [&, trace = for_whole_range(task, std::move(candidate.trace))] {
            return render(node, plan, trace, form, true);
          }));
    }
    if (renderings.empty()) break;
    for (std::future<Rendering>& pending : renderings) {
      const Rendering done = pending.get();
      if (done.spill_bytes == 0 || spare-- <= 0)
        files[fmt::format("{}_{:04}.{}", plan.tasks[0].kernel.name, files.size(), done.extension)] = done.text;
    }
  }
  return files;
}

Json sample(Node& node, const Json& request) {
  const JobPlan plan = plan_of(node, request);
  Json files = Json::object();
  for (int task = 0; task < (plan.spec.model ? count_of(plan.tasks) : 1); ++task)
    files.update(sample_task(node, plan.only(task), request));
  return {{"files", files}};
}

Json submit(Node& node, const Json& request) {
  const JobPlan plan = plan_of(node, request);
  if (request.value("for_export", false))
    check_exportable(node, plan, request.value("force", false) ? "" : request.value("folder", ""));
  return {{"job", node.submit(plan, request.value("may_wait", false))}};
}

Json job_status(Node& node, const Json& request) {
  return node.status(request.at("job").get<i64>(),
                     std::clamp(request.value("wait", 0.0), 0.0, longest_wait_seconds));
}

Json list_records(Node& node, const Json& request) {
  const auto job = request.value("job", i64{0});
  if (request.contains("job")) node.status(job, 0);
  const auto page = node.ask_store<RecordPage>(ListRecords{job, request.value("after", i64{0}), page_records});
  return {{"lines", mapped(page.records, to_line)}, {"last", page.last_id}};
}

Json report(Node& node, const Json& request) {
  const auto job = request.at("job").get<i64>();
  const JobStatus status = node.status(job, 0);
  Report page(Json::parse(node.ask_store<Jobs>(FindJobs{job}).jobs.at(0).spec).get<JobSpec>(), status);
  for (i64 after = 0;;) {
    RecordPage next = node.ask_store<RecordPage>(ListRecords{job, after, page_records});
    if (next.records.empty()) break;
    after = next.last_id;
    for (Record& record : next.records) page.add(std::move(record));
  }
  return {{"text", page.html()}};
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
  return {{"valid", valid}, {"added", node.ask_store<i64>(std::move(merge))}, {"damaged", damaged}};
}

}  // namespace

Json execute(Node& node, const std::string& command, const Json& request) {
  if (command == "hello") return {{"version", HONE_VERSION}};
  if (command == "jobs") return {{"jobs", node.jobs()}};
  if (command == "status") return daemon_status(overview_of(node));
  if (command == "workers") return {{"workers", workers_of(overview_of(node))}};
  if (command == "targets") return {{"targets", node.targets().list(overview_of(node))}};
  if (command == "recheck_workers") {
    node.recheck_workers();
    return Json::object();
  }
  if (command == "submit") return submit(node, request);
  if (command == "show") return show(node, request);
  if (command == "sample") return sample(node, request);
  if (command == "export") return export_libraries(node, request);
  if (command == "records") return list_records(node, request);
  if (command == "report") return report(node, request);
  if (command == "import") return import_records(node, request);
  if (command == "job") return job_status(node, request);
  const auto steer = command == "pause"    ? &Node::pause
                     : command == "resume" ? &Node::resume
                     : command == "cancel" ? &Node::cancel
                                           : nullptr;
  if (!steer) throw input_error("the daemon has no command '{:.40}'", command);
  (node.*steer)(request.at("job").get<i64>());
  return job_status(node, request);
}

}  // namespace hone::actors
