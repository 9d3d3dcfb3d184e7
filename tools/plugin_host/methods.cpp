#include "tools/plugin_host/methods.h"

#include "support/ranges.h"

namespace hone::plugin {
namespace {

std::vector<Candidate> candidates_in(const Link::Message& request) {
  std::vector<Candidate> candidates;
  for (Features& features : features_in(request.body["shapes"], request.blobs[0])) {
    const size_t at = candidates.size();
    candidates.push_back(
        {request.body["traces"][at].get<Trace>(), std::move(features), request.body["cycles"][at]});
  }
  return candidates;
}

Link::Message features_message(const std::vector<Features>& all) {
  Link::Message reply{Json::array(), {""}};
  for (const auto& [width, values] : all) {
    if (width < 1 || values.size() % width != 0) throw std::runtime_error("features must be whole rows");
    reply.body.push_back(Json::array({values.size() / width, width}));
    reply.blobs[0].append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  }
  return reply;
}

/// Starts all of a batch before it waits for any.
template <class Result>
Link::Message gather(size_t count, const std::function<std::future<Result>(size_t)>& start,
                     const std::function<Json(std::optional<Result>, std::vector<std::string>& blobs)>& describe) {
  std::vector<std::future<Result>> pending;
  while (pending.size() < count) {
    try {
      pending.push_back(start(pending.size()));
    } catch (const TrialError&) {
      std::promise<Result> failed;
      failed.set_exception(std::current_exception());
      pending.push_back(failed.get_future());
    }
    if (!pending.back().valid()) throw std::runtime_error("it returned an empty future");
  }
  for (const std::future<Result>& each : pending) each.wait();
  Link::Message reply{Json::array()};
  for (std::future<Result>& each : pending) {
    try {
      reply.body.push_back(describe(each.get(), reply.blobs));
    } catch (const TrialError& error) {
      describe(std::nullopt, reply.blobs);
      reply.body.push_back({{"failure", error.what()}});
    }
  }
  return reply;
}

Link::Message build(Builder& builder, const Task& task, const Json& request) {
  const auto traces = request["traces"].get<std::vector<Trace>>();
  const auto size = [](std::optional<std::int64_t> bytes) { return bytes ? Json(*bytes) : Json(); };
  return gather<Artifact>(
      traces.size(), [&](size_t at) { return builder.build(task, traces[at]); },
      [&](std::optional<Artifact> built, std::vector<std::string>& blobs) -> Json {
        Artifact artifact = std::move(built).value_or(Artifact());
        blobs.push_back(std::move(artifact.object));
        return {{"plan_bytes", size(artifact.plan_bytes)}, {"workspace_bytes", size(artifact.workspace_bytes)}};
      });
}

Link::Message run(Runner& runner, RemoteTask& task, const Link::Message& request) {
  std::vector<Artifact> artifacts;
  for (const Json& sizes : request.body["artifacts"])
    artifacts.push_back(
        {request.blobs[artifacts.size()], sizes[0].get<std::int64_t>(), sizes[1].get<std::int64_t>()});
  const Runner::Inputs inputs = [&]() -> const auto& { return task.inputs(request.body["real_values"]); };
  return gather<Timing>(
      artifacts.size(), [&](size_t at) { return runner.run(task, artifacts[at], inputs); },
      [](std::optional<Timing> timing, std::vector<std::string>& blobs) -> Json {
        if (!timing) return {};
        std::ranges::move(timing->outputs, std::back_inserter(blobs));
        return {{"seconds", timing->seconds}, {"outputs", timing->outputs.size()}};
      });
}

}  // namespace

Link::Message invoke(Plugin& plugin, RemoteTask& task, const std::string& method, const Link::Message& request) {
  const Json& body = request.body;
  Rng rng(body.value("seed", std::uint64_t{0}));
  if (method == "mutate" || method == "apply_rule") {
    return {mapped(body["traces"], [&](const Json& document) {
      const bool mutates = method == "mutate";
      const auto changed = mutates ? dynamic_cast<Mutator&>(plugin).apply(task, document.get<Trace>(), rng)
                                   : dynamic_cast<ScheduleRule&>(plugin).apply(task, document.get<Trace>(), rng);
      return changed ? Json(*changed) : mutates ? Json() : Json(true);
    })};
  }
  if (method == "postprocess") {
    return {mapped(body["traces"], [&](const Json& document) {
      return std::visit([](const auto& verdict) { return Json(verdict); },
                        dynamic_cast<Postprocessor&>(plugin).apply(task, document.get<Trace>()));
    })};
  }
  if (method == "extract")
    return features_message(dynamic_cast<FeatureExtractor&>(plugin).extract(task, body["traces"]));
  if (method == "predict") return {dynamic_cast<CostModel&>(plugin).predict(task, candidates_in(request))};
  if (method == "propose") return {dynamic_cast<SearchPolicy&>(plugin).propose(task, body["count"], rng)};
  if (method == "before_search") return {dynamic_cast<SearchCallback&>(plugin).before_search(task)};
  if (method == "after_trials") return {dynamic_cast<MeasureCallback&>(plugin).after_trials(task, body["trials"])};
  if (method == "build") return build(dynamic_cast<Builder&>(plugin), task, body);
  if (method == "run") return run(dynamic_cast<Runner&>(plugin), task, request);
  if (method == "update") {
    dynamic_cast<CostModel&>(plugin).update(task, candidates_in(request), body["seconds"]);
  } else {
    dynamic_cast<SearchPolicy&>(plugin).observe(task, body["trials"]);
  }
  return {};
}

}  // namespace hone::plugin
