#include "tools/plugin_host/remote_task.h"

#include <cstring>

namespace hone::plugin {

void to_json(Json& json, const Trace& trace) {
  json = Json::array({Json::array(), Json::array()});
  for (const Decision& each : trace.decisions)
    json[0].push_back(Json::array({each.kind, each.tensor, each.slot, each.value, each.options}));
  for (const Step& each : trace.steps) json[1].push_back(Json::array({each.kind, each.tensor, each.args}));
}

void from_json(const Json& json, Trace& trace) {
  for (const Json& each : json[0]) trace.decisions.push_back({each[0], each[1], each[2], each[3], each[4]});
  for (const Json& each : json[1]) trace.steps.push_back({each[0], each[1], each[2]});
}

void from_json(const Json& json, Trial& trial) {
  trial = {json["trace"].get<Trace>(), json["outcome"], json["seconds"], json["message"]};
}

std::vector<Features> features_in(const Json& shapes, const std::string& blob) {
  std::vector<Features> all;
  for (const char* next = blob.data(); const Json& shape : shapes) {
    Features& features = all.emplace_back(Features{shape[1]});
    features.values.resize(shape[0].get<size_t>() * features.width);
    std::memcpy(features.values.data(), next, features.values.size() * sizeof(float));
    next += features.values.size() * sizeof(float);
  }
  return all;
}

Link::Message Line::ask(const std::string& name, const Json& arguments) {
  const std::scoped_lock lock(mutex);
  if (open_calls == 0) throw std::runtime_error("a task can only be asked while its plug-in is being called");
  return link.call(name, {arguments}, handler);
}

RemoteTask::RemoteTask(Line& line, const Json& description, const Json& job_params) : line_(line) {
  description["name"].get_to(name);
  description["text"].get_to(text);
  description["sizes"].get_to(sizes);
  description["flop"].get_to(flop);
  description["tensors"].get_to(tensors);
  job_params.get_to(params);
  for (const Json& each : description["arguments"])
    arguments.push_back({each["name"], each["role"], each["type"], each["shape"], each["nbytes"]});
  const Json& on = description["target"];
  target = {on["device"],  on["triple"],       on["processor"],        on["instruction_set"],
            on["threads"], on["vector_bytes"], on["vector_registers"], on["cache_bytes"]};
}

std::vector<Trace> RemoteTask::sample(int count, Rng& rng, const Trace& following) const {
  return line_.ask("sample", {{"count", count}, {"seed", rng()}, {"following", following}}).body;
}

std::vector<std::optional<Trace>> RemoteTask::mutate(const std::vector<Trace>& traces, Rng& rng,
                                                     const std::string& mutator) const {
  std::vector<std::optional<Trace>> children;
  for (const Json& child : line_.ask("mutate", {{"traces", traces}, {"seed", rng()}, {"mutator", mutator}}).body)
    children.push_back(child.is_null() ? std::nullopt : std::optional(child.get<Trace>()));
  return children;
}

std::vector<std::vector<Nest>> RemoteTask::loops(const std::vector<Trace>& traces) const {
  std::vector<std::vector<Nest>> all;
  for (const Json& nests : line_.ask("loops", {{"traces", traces}}).body) {
    all.emplace_back();
    for (const Json& each : nests) {
      Nest& nest = all.back().emplace_back(
          Nest{each["name"], each["tensor"], each["is_copy"], each["runs"], each["vector_axis"], each["lanes"]});
      for (const Json& axis : each["axes"]) nest.axes.push_back({axis[0], axis[1], axis[2], axis[3]});
      for (const Json& loop : each["loops"]) nest.loops.push_back({loop[0], loop[1], loop[2], loop[3]});
    }
  }
  return all;
}

std::vector<Features> RemoteTask::features(const std::vector<Trace>& traces, const FeatureOptions& options) const {
  const Link::Message reply = line_.ask("features", {{"traces", traces},
                                                     {"buffers_per_store", options.buffers_per_store},
                                                     {"intensity_samples", options.intensity_samples},
                                                     {"cache_line_bytes", options.cache_line_bytes},
                                                     {"workload_features", options.workload_features}});
  return features_in(reply.body, reply.blobs[0]);
}

std::vector<double> RemoteTask::predict(const std::vector<Trace>& traces) const {
  return line_.ask("predict", {{"traces", traces}}).body;
}

std::string RemoteTask::source(const Trace& trace, const std::string& form) const {
  return line_.ask("source", {{"trace", trace}, {"form", form}}).blobs[0];
}

const std::vector<std::string>& RemoteTask::inputs(bool real_values) {
  const std::scoped_lock lock(line_.mutex);
  if (!inputs_.contains(real_values))
    inputs_[real_values] = line_.ask("inputs", {{"real_values", real_values}}).blobs;
  return inputs_[real_values];
}

}  // namespace hone::plugin
