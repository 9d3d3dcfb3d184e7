#include "service/control/job.h"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "hone/error.h"

namespace hone {
namespace {

void read(const Json& json, const char* name, auto& field) {
  if (const auto found = json.find(name); found != json.end() && !found->is_null()) found->get_to(field);
}

Json unless(bool unknown, Json value) { return unknown ? Json() : std::move(value); }

Json to_json(const TaskStatus& task) {
  return {{"name", task.name},
          {"flop", task.flop < 0x1p62 ? Json(static_cast<i64>(task.flop)) : Json(task.flop)},
          {"weight", task.weight},
          {"tuning_seconds", task.tuning_seconds},
          {"trials", task.trials},
          {"failed", task.failed},
          {"cut", task.cut},
          {"preloaded", task.preloaded},
          {"rejected", task.rejected},
          {"baseline_seconds", unless(task.baseline_seconds == 0, task.baseline_seconds)},
          {"baseline_estimated", task.baseline_estimated},
          {"best_seconds", unless(task.best_seconds == 0, task.best_seconds)},
          {"history", task.history},
          {"unchecked", task.unchecked},
          {"sliced", task.sliced},
          {"bytes", task.bytes},
          {"bandwidth", unless(task.bandwidth == 0, task.bandwidth)}};
}

TaskStatus read_task(const Json& json) {
  TaskStatus task;
  read(json, "name", task.name);
  read(json, "flop", task.flop);
  read(json, "weight", task.weight);
  read(json, "tuning_seconds", task.tuning_seconds);
  read(json, "trials", task.trials);
  read(json, "failed", task.failed);
  read(json, "cut", task.cut);
  read(json, "preloaded", task.preloaded);
  read(json, "rejected", task.rejected);
  read(json, "baseline_seconds", task.baseline_seconds);
  read(json, "baseline_estimated", task.baseline_estimated);
  read(json, "best_seconds", task.best_seconds);
  read(json, "history", task.history);
  read(json, "unchecked", task.unchecked);
  read(json, "sliced", task.sliced);
  read(json, "bytes", task.bytes);
  read(json, "bandwidth", task.bandwidth);
  return task;
}

Json to_json(const PluginSpec& plugins) {
  return {{"files", plugins.files},
          {"objects", plugins.objects},
          {"params", plugins.params},
          {"python", plugins.python},
          {"folder", plugins.folder},
          {"environment", plugins.environment},
          {"timeout", plugins.timeout_seconds}};
}

PluginSpec read_plugins(const Json& json) {
  PluginSpec plugins;
  read(json, "files", plugins.files);
  read(json, "objects", plugins.objects);
  read(json, "params", plugins.params);
  read(json, "python", plugins.python);
  read(json, "folder", plugins.folder);
  read(json, "environment", plugins.environment);
  read(json, "timeout", plugins.timeout_seconds);
  return plugins;
}

Json to_json(const ModelStatus& model, double tasks_seconds) {
  return {{"name", model.name},
          {"cold_weights", model.cold_weights},
          {"tasks_seconds", unless(tasks_seconds == 0, tasks_seconds)},
          {"seconds", unless(model.seconds == 0, model.seconds)},
          {"untuned_seconds", unless(model.seconds == 0, model.untuned_seconds)},
          {"difference", unless(model.seconds == 0, model.difference)},
          {"check", unless(model.check.empty(), model.check)},
          {"digest", unless(model.digest.empty(), model.digest)}};
}

ModelStatus read_model(const Json& json) {
  ModelStatus model;
  read(json, "name", model.name);
  read(json, "cold_weights", model.cold_weights);
  read(json, "seconds", model.seconds);
  read(json, "untuned_seconds", model.untuned_seconds);
  read(json, "difference", model.difference);
  read(json, "check", model.check);
  read(json, "digest", model.digest);
  return model;
}

}  // namespace

void JobSpec::add(Source source) {
  const bool is_model = source.text.empty() && is_model_path(source.path);
  if (model || (is_model && !sources.empty()))
    throw InputError("a model is a job of its own; give no other file with it");
  if (is_model) {
    model = {std::filesystem::absolute(source.path), std::move(source.sizes)};
  } else {
    sources.push_back(std::move(source));
  }
}

void PluginSpec::run_as_here() {
  folder = std::filesystem::current_path();
  for (char** entry = environ; *entry; ++entry) {
    const std::string variable = *entry;
    const size_t equals = variable.find('=');
    if (equals != std::string::npos && equals > 0)
      environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
}

void PluginSpec::keep_only_paths() {
  const std::set<std::string> kept{"PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "SSH_AUTH_SOCK"};
  std::erase_if(environment, [&](const auto& variable) { return !kept.contains(variable.first); });
}

void TaskStatus::set_best(double at_seconds, double best) {
  best_seconds = best;
  while (!history.empty() && history.back().second <= best) {
    at_seconds = history.back().first;
    history.pop_back();
  }
  if (best > 0) history.emplace_back(at_seconds, best);
}

i64 JobStatus::trials() const {
  i64 total = 0;
  for (const TaskStatus& task : tasks) total += task.trials;
  return total;
}

void JobStatus::warn(std::string_view warning) {
  if (std::ranges::count(warnings, warning) == 0) warnings.emplace_back(warning);
}

double JobStatus::tasks_seconds() const {
  double total = 0;
  for (const TaskStatus& task : tasks) total += task.total_seconds();
  return total;
}

std::vector<const TaskStatus*> JobStatus::tasks_by_share() const {
  std::vector<const TaskStatus*> sorted;
  sorted.reserve(tasks.size());
  for (const TaskStatus& task : tasks) sorted.push_back(&task);
  std::ranges::stable_sort(sorted, std::greater(), &TaskStatus::total_seconds);
  return sorted;
}

void to_json(Json& json, const JobSpec& spec) {
  Json kernels = Json::array();
  for (const Source& source : spec.sources)
    kernels.push_back({{"path", source.path},
                       {"text", source.text},
                       {"sizes", source.sizes},
                       {"weight", spec.weight_of(kernels.size())}});
  json = {{"kernels", kernels},
          {"target", spec.target},
          {"threads", spec.threads},
          {"cold_cache", spec.cold_cache},
          {"seconds", spec.seconds},
          {"trials", spec.trials},
          {"seed", spec.seed},
          {"strategy", spec.strategy},
          {"cost_model", spec.cost_model},
          {"priority", spec.priority},
          {"builder", spec.builder},
          {"runner", spec.runner},
          {"estimated", spec.estimated},
          {"cold_weights", spec.cold_weights},
          {"task_scheduler", spec.task_scheduler}};
  if (spec.model)
    json["model"] = {{"path", spec.model->path},
                     {"sizes", spec.model->sizes},
                     {"weight_bytes", spec.model->weight_bytes},
                     {"plain_arithmetic", spec.model->plain_arithmetic},
                     {"inputs", spec.model->inputs},
                     {"expect", spec.model->expect},
                     {"digest", spec.model->digest}};
  if (!spec.plugins.empty()) json["plugins"] = to_json(spec.plugins);
}

void from_json(const Json& json, JobSpec& spec) {
  if (json.contains("model")) {
    ModelSpec& model = spec.model.emplace(ModelSpec{json["model"].at("path")});
    read(json["model"], "sizes", model.sizes);
    read(json["model"], "weight_bytes", model.weight_bytes);
    read(json["model"], "plain_arithmetic", model.plain_arithmetic);
    read(json["model"], "inputs", model.inputs);
    read(json["model"], "expect", model.expect);
    read(json["model"], "digest", model.digest);
  }
  for (const Json& kernel : spec.model ? json.value("kernels", Json::array()) : json.at("kernels")) {
    Source& source = spec.sources.emplace_back(Source{kernel.at("path"), kernel.at("text")});
    read(kernel, "sizes", source.sizes);
    read(kernel, "weight", spec.weights.emplace_back(1));
  }
  read(json, "target", spec.target);
  read(json, "threads", spec.threads);
  read(json, "cold_cache", spec.cold_cache);
  read(json, "seconds", spec.seconds);
  read(json, "trials", spec.trials);
  read(json, "seed", spec.seed);
  read(json, "strategy", spec.strategy);
  read(json, "cost_model", spec.cost_model);
  read(json, "priority", spec.priority);
  read(json, "builder", spec.builder);
  read(json, "runner", spec.runner);
  read(json, "estimated", spec.estimated);
  read(json, "cold_weights", spec.cold_weights);
  read(json, "task_scheduler", spec.task_scheduler);
  if (json.contains("plugins")) spec.plugins = read_plugins(json["plugins"]);
}

void to_json(Json& json, const JobStatus& status) {
  Json tasks = Json::array();
  for (const TaskStatus& task : status.tasks) tasks.emplace_back(to_json(task))["share"] = status.share_of(task);
  json = {{"job", status.job},
          {"state", status.state},
          {"stop_reason", unless(status.stop_reason.empty(), status.stop_reason)},
          {"error", unless(status.error.empty(), status.error)},
          {"waiting", unless(status.waiting.empty(), status.waiting)},
          {"priority", status.priority},
          {"processor", unless(status.processor.empty(), status.processor)},
          {"cores", unless(status.cores == 0, status.cores)},
          {"threads", unless(status.threads == 0, status.threads)},
          {"seconds", status.seconds},
          {"time_budget", unless(status.time_budget == 0, status.time_budget)},
          {"trial_budget", unless(status.trial_budget < 0, status.trial_budget)},
          {"spent", status.spent},
          {"peak_flops", unless(status.peak_flops == 0, status.peak_flops)},
          {"runner", unless(status.runner.empty(), status.runner)},
          {"estimated", status.estimated},
          {"warnings", status.warnings},
          {"tasks", tasks}};
  if (status.model) json["model"] = to_json(*status.model, status.tasks_seconds());
  for (const auto& [name, calls] : status.plugins) json["plugins"].push_back({{"name", name}, {"calls", calls}});
}

void from_json(const Json& json, JobStatus& status) {
  read(json, "job", status.job);
  read(json, "state", status.state);
  read(json, "stop_reason", status.stop_reason);
  read(json, "error", status.error);
  read(json, "waiting", status.waiting);
  read(json, "priority", status.priority);
  read(json, "processor", status.processor);
  read(json, "cores", status.cores);
  read(json, "threads", status.threads);
  read(json, "seconds", status.seconds);
  read(json, "time_budget", status.time_budget);
  read(json, "trial_budget", status.trial_budget);
  read(json, "spent", status.spent);
  read(json, "peak_flops", status.peak_flops);
  read(json, "runner", status.runner);
  read(json, "estimated", status.estimated);
  read(json, "warnings", status.warnings);
  if (json.contains("model")) status.model = read_model(json["model"]);
  for (const Json& plugin : json.value("plugins", Json::array()))
    status.plugins.push_back({plugin.at("name"), plugin.at("calls")});
  for (const Json& task : json.at("tasks")) status.tasks.push_back(read_task(task));
}

}  // namespace hone
