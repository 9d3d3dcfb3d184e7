#include "service/plugin/work_plugins.h"

#include "service/plugin/documents.h"
#include "support/errors.h"

namespace hone {
namespace {

constexpr int most_final_rounds = 5;
constexpr size_t most_times_kept = 16;
constexpr size_t longest_message = 4000;
constexpr i64 most_scratch_bytes = i64{1} << 38;

const Plugin& required(Plugins& plugins, Plugin::Kind kind) {
  const Plugin* plugin = plugins.the(kind);
  const JobSpec& spec = plugins.plan().spec;
  if (!plugin ||
      !(kind == Plugin::Kind::runner ? spec.runner == plugin->name : spec.builder.starts_with(plugin->name)))
    throw PluginError("the plug-ins have changed since the job was submitted");
  return *plugin;
}

std::string failure_in(const Json& answer) {
  return answer.at("failure").get<std::string>().substr(0, longest_message);
}

Measurement read_times(const Json& times) {
  Measurement measurement;
  for (const Json& time : times) {
    if (!time.is_number() || time < 1e-12 || time > 1e9)
      throw InputError("a time is not a positive number of seconds");
    measurement.times.push_back(time);
  }
  if (measurement.times.empty()) throw InputError("it has no times");
  measurement.seconds = std::ranges::min(measurement.times);
  measurement.times.resize(std::min(measurement.times.size(), most_times_kept));
  return measurement;
}

}  // namespace

std::vector<BuildResult> build_with_plugin(Plugins& plugins, int task, const std::vector<BuildRequest>& requests) {
  const Stopwatch watch;
  TaskServices services(plugins, task);
  const Json traces = mapped(requests, [](const BuildRequest& each) { return document_of(each.trace); });
  std::vector<BuildResult> results(requests.size());
  const auto read = [&](Link::Message& answer) {
    for (size_t at = 0; at < results.size(); ++at) {
      const Json& built = answer.body.at(at);
      if (built.contains("failure")) {
        results[at] = {Outcome::build, failure_in(built)};
      } else {
        const LoopTree tree = services.replayed(traces[at]).tree;
        const auto size = [&](const char* name, i64 own) {
          const i64 bytes = built.at(name).is_null() ? own : built[name].get<i64>();
          if (bytes < 0 || bytes > most_scratch_bytes) throw input_error("{} is out of range", name);
          return bytes;
        };
        results[at].artifact = {tree.hash(), std::move(answer.blobs.at(at)),
                                size("plan_bytes", tree.prepacked_bytes),
                                size("workspace_bytes", tree.workspace_bytes(requests[at].target.threads))};
      }
      results[at].seconds = watch.seconds() / static_cast<double>(results.size());
    }
  };
  plugins.call(required(plugins, Plugin::Kind::builder), task, "build", {{{"traces", traces}}}, count_of(traces),
               services.handler(), read);
  return results;
}

PluginRunner::PluginRunner(Plugins& plugins, int task)
    : plugins_(plugins), number_(task), kernel_(plugins.plan().tasks[task].kernel), services_(plugins, task) {
  services_.inputs = [this](bool real_values) {
    std::vector<std::string> inputs;
    for (const int id : kernel_.arguments()) {
      const Tensor& tensor = kernel_.tensors[id];
      if (std::cmp_greater(tensor.bytes(), Channel::max_message_bytes))
        throw input_error("{} is too large to be handed to a runner", tensor.name);
      if (tensor.role != Role::output) inputs.push_back(exam(real_values).tensors[id]);
    }
    return inputs;
  };
}

PluginRunner::Exam& PluginRunner::exam(bool real_values) {
  Exam& exam = exams_[real_values ? 1 : 0];
  if (exam.checker) return exam;
  exam.tensors.resize(kernel_.tensors.size());
  std::vector<void*> data(kernel_.tensors.size());
  for (const int id : kernel_.arguments())
    data[id] = exam.tensors[id].assign(kernel_.tensors[id].bytes(), 0).data();
  exam.checker = fill_telling_inputs(kernel_, data, real_values);
  return exam;
}

std::optional<std::string> PluginRunner::judge(std::span<const std::string> outputs, bool real_values) {
  Exam& against = exam(real_values);
  std::vector<int> ids = kernel_.arguments();
  std::erase_if(ids, [&](int id) { return kernel_.tensors[id].role != Role::output; });
  if (outputs.size() != ids.size())
    throw input_error("it has {} output(s), but the kernel has {}", outputs.size(), ids.size());
  for (size_t at = 0; at < ids.size(); ++at) {
    std::string& place = against.tensors[ids[at]];
    if (outputs[at].size() != place.size())
      throw input_error("{} has {} bytes, not {}", kernel_.tensors[ids[at]].name, outputs[at].size(), place.size());
    std::ranges::copy(outputs[at], place.begin());
  }
  return against.checker->check();
}

std::vector<Measurement> PluginRunner::measure(const std::vector<const Artifact*>& artifacts, bool real_values) {
  Link::Message request{{{"real_values", real_values}}};
  for (const Artifact* artifact : artifacts) {
    request.body["artifacts"].push_back(Json::array({artifact->prepacked_bytes, artifact->workspace_bytes}));
    request.blobs.push_back(artifact->object);
  }
  std::vector<Measurement> measurements;
  const auto read = [&](Link::Message& answer) {
    std::span<const std::string> outputs = answer.blobs;
    while (measurements.size() < artifacts.size()) {
      const Json& timing = answer.body.at(measurements.size());
      if (timing.contains("failure")) {
        measurements.push_back({Outcome::crash, failure_in(timing)});
        continue;
      }
      Measurement& measurement = measurements.emplace_back(read_times(timing.at("seconds")));
      const size_t count = std::min(timing.at("outputs").get<size_t>(), outputs.size());
      measurement.checked = count > 0;
      if (auto fault = count > 0 ? judge(outputs.first(count), real_values) : std::nullopt)
        measurement = {Outcome::wrong, std::move(*fault)};
      outputs = outputs.subspan(count);
    }
  };
  plugins_.call(required(plugins_, Plugin::Kind::runner), number_, "run", std::move(request), count_of(artifacts),
                services_.handler(), read);
  return measurements;
}

/// Times the finalists in rounds while the budget lasts, and gives each the median of its rounds.
std::vector<Measurement> PluginRunner::finals(const RunRequest& request) {
  const Stopwatch watch;
  const auto finalists = mapped(request.artifacts, [](const Artifact& artifact) { return &artifact; });
  std::vector<Measurement> verdicts(finalists.size());
  for (int round = 0;
       round == 0 || (round < most_final_rounds && watch.seconds() * (round + 1) / round < request.budget_seconds);
       ++round) {
    for (size_t at = 0; Measurement & turn : measure(finalists, true)) {
      Measurement& verdict = verdicts[at++];
      if (verdict.outcome != Outcome::ok) continue;
      turn.times = std::move(verdict.times);
      turn.times.insert(std::ranges::upper_bound(turn.times, turn.seconds), turn.seconds);
      turn.seconds = turn.times[(turn.times.size() - 1) / 2];
      verdict = std::move(turn);
    }
  }
  return verdicts;
}

std::vector<RunResult> PluginRunner::run(const std::vector<RunRequest>& requests) {
  const Stopwatch watch;
  std::vector<const Artifact*> trials;
  for (const RunRequest& request : requests) {
    if (request.purpose == RunRequest::Purpose::trial) trials.push_back(request.artifacts.data());
  }
  const std::vector<Measurement> measured = trials.empty() ? std::vector<Measurement>() : measure(trials, false);
  std::vector<RunResult> results;
  results.reserve(requests.size());
  for (size_t next = 0; const RunRequest& request : requests) {
    results.push_back(
        {request.purpose == RunRequest::Purpose::trial ? std::vector{measured[next++]} : finals(request),
         plugins_.plan().spec.runner});
  }
  for (RunResult& result : results) result.seconds = watch.seconds() / static_cast<double>(results.size());
  return results;
}

}  // namespace hone
