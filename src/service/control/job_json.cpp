// A job's request and status as JSON. Each struct lists its fields once, for both reading and writing. A field may
// come with a flag that says that it is unknown, and is then written as null.

#include "hone/error.h"
#include "service/control/job.h"
#include "support/enums.h"

namespace hone {
namespace {

void list_fields(PluginSpec& plugins, const auto& field) {
  field("files", plugins.files);
  field("objects", plugins.objects);
  field("params", plugins.params);
  field("python", plugins.python);
  field("folder", plugins.folder);
  field("environment", plugins.environment);
  field("timeout", plugins.timeout_seconds);
}

void list_fields(ModelSpec& model, const auto& field) {
  field("path", model.path);
  field("sizes", model.sizes);
  field("weight_bytes", model.weight_bytes);
  field("plain_arithmetic", model.plain_arithmetic);
  field("inputs", model.inputs);
  field("expect", model.expect);
  field("digest", model.digest);
}

void list_fields(JobSpec& spec, const auto& field) {
  field("target", spec.target);
  field("threads", spec.threads);
  field("cold_cache", spec.cold_cache);
  field("seconds", spec.seconds);
  field("trials", spec.trials);
  field("seed", spec.seed);
  field("strategy", spec.strategy);
  field("cost_model", spec.cost_model);
  field("priority", spec.priority);
  field("builder", spec.builder);
  field("runner", spec.runner);
  field("estimated", spec.estimated);
  field("cold_weights", spec.cold_weights);
  field("task_scheduler", spec.task_scheduler);
}

void list_fields(TaskStatus& task, const auto& field) {
  field("name", task.name);
  field("flop", task.flop);
  field("weight", task.calls);
  field("tuning_seconds", task.tuning_seconds);
  field("trials", task.trials);
  field("failed", task.failed);
  field("cut", task.cut);
  field("preloaded", task.preloaded);
  field("rejected", task.rejected);
  field("baseline_seconds", task.baseline_seconds, task.baseline_seconds == 0);
  field("baseline_estimated", task.baseline_estimated);
  field("best_seconds", task.best_seconds, task.best_seconds == 0);
  field("history", task.history);
  field("unchecked", task.unchecked);
  field("sliced", task.sliced);
  field("bytes", task.bytes);
  field("bandwidth", task.bandwidth, task.bandwidth == 0);
}

void list_fields(ModelStatus& model, const auto& field) {
  field("name", model.name);
  field("cold_weights", model.cold_weights);
  field("seconds", model.seconds, model.seconds == 0);
  field("untuned_seconds", model.untuned_seconds, model.seconds == 0);
  field("difference", model.difference, model.seconds == 0);
  field("check", model.check, model.check == ModelCheck::none);
  field("digest", model.digest, model.digest.empty());
}

void list_fields(JobStatus& status, const auto& field) {
  field("job", status.job);
  field("state", status.state);
  field("stop_reason", status.stop_reason, status.stop_reason == StopReason::none);
  field("error", status.error, status.error.empty());
  field("waiting", status.waiting, status.waiting.empty());
  field("priority", status.priority);
  field("processor", status.processor, status.processor.empty());
  field("cores", status.cores, status.cores == 0);
  field("threads", status.threads, status.threads == 0);
  field("seconds", status.seconds);
  field("time_budget", status.time_budget, status.time_budget == 0);
  field("trial_budget", status.trial_budget, status.trial_budget < 0);
  field("spent", status.spent);
  field("peak_flops", status.peak_flops, status.peak_flops == 0);
  field("runner", status.runner, status.runner.empty());
  field("estimated", status.estimated);
  field("warnings", status.warnings);
}

/// It takes a copy, since one list serves both directions.
Json document_of(auto object) {
  Json json = Json::object();
  list_fields(object, [&]<class T>(const char* name, const T& value, bool is_unknown = false) {
    if constexpr (std::is_enum_v<T>)
      json[name] = name_of(value);
    else
      json[name] = value;
    if (is_unknown) json[name] = nullptr;
  });
  return json;
}

template <class Enum>
Enum enum_named(const std::string& name) {
  if (const std::optional<Enum> value = value_named<Enum>(name)) return *value;
  throw InputError("'" + name + "' is unknown to this version of Hone");
}

void read_fields(const Json& json, auto& object) {
  list_fields(object, [&]<class T>(const char* name, T& value, bool /*is_unknown*/ = false) {
    const auto found = json.find(name);
    if (found == json.end() || found->is_null()) return;
    if constexpr (std::is_enum_v<T>)
      value = enum_named<T>(*found);
    else
      found->get_to(value);
  });
}

}  // namespace

void to_json(Json& json, const Spent& spent) {
  for (const auto& [activity, seconds] : spent) json[std::string(name_of(activity))] = seconds;
}

void from_json(const Json& json, Spent& spent) {
  for (const auto& [name, seconds] : json.items()) spent[enum_named<Activity>(name)] = seconds;
}

void to_json(Json& json, const JobSpec& spec) {
  json = {{"kernels", Json::array()}};
  for (size_t at = 0; const Source& source : spec.sources)
    json["kernels"].push_back(
        {{"path", source.path}, {"text", source.text}, {"sizes", source.sizes}, {"weight", spec.calls_of(at++)}});
  json.update(document_of(spec));
  if (spec.model) json["model"] = document_of(*spec.model);
  if (!spec.plugins.empty()) json["plugins"] = document_of(spec.plugins);
}

void from_json(const Json& json, JobSpec& spec) {
  read_fields(json, spec);
  if (json.contains("model")) read_fields(json["model"], spec.model.emplace(ModelSpec{json["model"].at("path")}));
  if (json.contains("plugins")) read_fields(json["plugins"], spec.plugins);
  for (const Json& kernel : spec.model ? json.value("kernels", Json::array()) : json.at("kernels")) {
    Source& source = spec.sources.emplace_back(Source{kernel.at("path"), kernel.at("text")});
    if (const Json sizes = kernel.value("sizes", Json()); !sizes.is_null()) sizes.get_to(source.sizes);
    const Json calls = kernel.value("weight", Json());
    spec.call_counts.push_back(calls.is_null() ? 1 : calls.get<i64>());
  }
}

void to_json(Json& json, const JobStatus& status) {
  json = document_of(status);
  json["tasks"] = Json::array();
  for (const TaskStatus& task : status.tasks) {
    Json& shown = json["tasks"].emplace_back(document_of(task));
    if (task.flop < 0x1p62) shown["flop"] = static_cast<i64>(task.flop);
    shown["share"] = status.share_of(task);
  }
  if (status.model) {
    json["model"] = document_of(*status.model);
    json["model"]["tasks_seconds"] = status.tasks_seconds() == 0 ? Json() : Json(status.tasks_seconds());
  }
  for (const auto& [name, calls] : status.plugins) json["plugins"].push_back({{"name", name}, {"calls", calls}});
}

void from_json(const Json& json, JobStatus& status) {
  read_fields(json, status);
  if (json.contains("model")) read_fields(json["model"], status.model.emplace());
  for (const Json& plugin : json.value("plugins", Json::array()))
    status.plugins.push_back({plugin.at("name"), plugin.at("calls")});
  for (const Json& task : json.at("tasks")) read_fields(task, status.tasks.emplace_back());
}

}  // namespace hone
