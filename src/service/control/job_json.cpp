// A job's request and status as JSON. Each struct lists its fields once, for both reading and writing. A field may
// come with a flag that says that it is unknown, and is then written as null.

#include "hone/error.h"
#include "service/control/job.h"
#include "support/enums.h"
#include "support/fields.h"

/// Fields that are unknown while they are zero, empty or `none`.
#define HONE_NULLABLE_FIELDS(...) HONE_FOR_EACH(HONE_NULLABLE_FIELD, __VA_ARGS__)
#define HONE_NULLABLE_FIELD(name) field(#name, object.name, std::equal_to()(object.name, decltype(object.name)()));

namespace hone {
namespace {

void list_fields(PluginSpec& object, const auto& field) {
  HONE_FIELDS(files, objects, params, python, folder, environment)
  field("timeout", object.timeout_seconds);
}

void list_fields(ModelSpec& object, const auto& field) {
  HONE_FIELDS(path, sizes, weight_bytes, plain_arithmetic, inputs, expect, digest, ranges, context,
              quantize_activations)
}

void list_fields(JobSpec& object, const auto& field) {
  HONE_FIELDS(target, threads, cold_cache, seconds, trials, seed, strategy, cost_model, priority, builder, runner,
              estimated, cold_weights, task_scheduler, nodes, name, typical, importance, when_free)
}

void list_fields(TaskStatus& object, const auto& field) {
  HONE_FIELDS(name, flop)
  field("weight", object.calls);
  HONE_FIELDS(tuning_seconds, trials, failed, cut, preloaded, rejected)
  HONE_NULLABLE_FIELDS(baseline_seconds)
  HONE_FIELDS(baseline_estimated)
  HONE_NULLABLE_FIELDS(best_seconds)
  HONE_FIELDS(history, unchecked, sliced, bytes, nodes, importance)
  HONE_NULLABLE_FIELDS(bandwidth)
}

void list_fields(ModelStatus& object, const auto& field) {
  HONE_FIELDS(name, cold_weights)
  HONE_NULLABLE_FIELDS(seconds)
  field("untuned_seconds", object.untuned_seconds, object.seconds == 0);
  field("difference", object.difference, object.seconds == 0);
  HONE_NULLABLE_FIELDS(check, digest, timed_sizes)
}

void list_fields(RangePoint& object, const auto& field) { HONE_FIELDS(sizes, work, flop, seconds, regime) }
void list_fields(RangeStatus& object, const auto& field) { HONE_FIELDS(name, sizes, work, thresholds) }

void list_fields(JobStatus& object, const auto& field) {
  HONE_FIELDS(job, state)
  HONE_NULLABLE_FIELDS(stop_reason, error, waiting)
  HONE_FIELDS(priority)
  HONE_NULLABLE_FIELDS(processor, cores, threads)
  HONE_FIELDS(seconds)
  HONE_NULLABLE_FIELDS(time_budget)
  field("trial_budget", object.trial_budget, object.trial_budget < 0);
  HONE_FIELDS(spent)
  HONE_NULLABLE_FIELDS(peak_flops, runner)
  HONE_FIELDS(estimated, warnings)
}

/// It takes a copy, since one list serves both directions.
template <class Object>
Json document_of(Object object) {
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
    json["kernels"].push_back({{"path", source.path},
                               {"text", source.text},
                               {"sizes", source.sizes},
                               {"ranges", source.ranges},
                               {"anchor", source.anchor},
                               {"weight", spec.calls_of(at++)}});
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
    source.ranges = kernel.value("ranges", SizeRanges());
    source.anchor = kernel.value("anchor", SizeValues());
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
  for (const RangeStatus& range : status.ranges)
    json["ranges"].emplace_back(document_of(range))["points"] = mapped(range.points, document_of<RangePoint>);
  for (const auto& [name, calls] : status.plugins) json["plugins"].push_back({{"name", name}, {"calls", calls}});
}

void from_json(const Json& json, JobStatus& status) {
  read_fields(json, status);
  if (json.contains("model")) read_fields(json["model"], status.model.emplace());
  for (const Json& plugin : json.value("plugins", Json::array()))
    status.plugins.push_back({plugin.at("name"), plugin.at("calls")});
  for (const Json& range : json.value("ranges", Json::array())) {
    read_fields(range, status.ranges.emplace_back());
    for (const Json& point : range.at("points")) read_fields(point, status.ranges.back().points.emplace_back());
  }
  for (const Json& task : json.at("tasks")) read_fields(task, status.tasks.emplace_back());
}

}  // namespace hone
