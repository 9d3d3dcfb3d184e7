#include "service/plugin/documents.h"

#include <cmath>
#include <cstring>

#include "kernel/arguments.h"
#include "support/errors.h"

namespace hone {
namespace {

template <class Kind>
Kind kind_named(const std::string& name, const char* what) {
  if (const std::optional<Kind> kind = value_named<Kind>(name)) return *kind;
  throw input_error("there is no {} '{:.40}'", what, name);
}

i64 integer_of(const Json& value) {
  if (!value.is_number_integer() || value > INT64_MAX)
    throw input_error("{:.40} is no 64-bit integer", to_text(value));
  return value.get<i64>();
}

int id_of(const Json& value) {
  const i64 id = integer_of(value);
  if (id < 0 || id > INT32_MAX) throw input_error("{} is no tensor or slot", id);
  return static_cast<int>(id);
}

Json nest_of(const LoopTree& tree, int tensor, bool is_copy, double runs) {
  return {{"name", tree.buffers[tensor].name},
          {"tensor", tensor},
          {"is_copy", is_copy},
          {"runs", runs},
          {"vector_axis", -1},
          {"lanes", 1},
          {"axes", Json::array()},
          {"loops", Json::array()}};
}

}  // namespace

Json document_of(const Trace& trace) {
  Json decisions = Json::array();
  for (const auto& [key, value, options] : trace.decisions)
    decisions.push_back(Json::array({name_of(key.kind), key.tensor, key.slot, value, options}));
  Json steps = Json::array();
  for (const Step& step : trace.steps) steps.push_back(Json::array({name_of(step.kind), step.tensor, step.args}));
  return Json::array({std::move(decisions), std::move(steps)});
}

Trace read_trace(const Json& document) {
  Trace trace;
  for (const Json& fields : document.at(0)) {
    const auto kind = kind_named<Decision::Kind>(fields.at(0), "decision");
    trace.decisions.push_back({{kind, id_of(fields.at(1)), id_of(fields.at(2))},
                               integer_of(fields.at(3)),
                               mapped(fields.at(4), integer_of)});
  }
  for (const Json& fields : document.at(1)) {
    Step& step = trace.steps.emplace_back(Step{kind_named<Step::Kind>(fields.at(0), "step"), id_of(fields.at(1))});
    for (const Json& argument : fields.at(2)) step.args.push_back(integer_of(argument));
    if (!has_valid_arity(step))
      throw input_error("the step '{}' does not take {} argument(s)", name_of(step.kind), step.args.size());
  }
  return trace;
}

Json document_of(const Observation& trial) {
  return {{"trace", document_of(trial.trace)},
          {"outcome", name_of(trial.outcome)},
          {"seconds", trial.seconds},
          {"message", trial.message}};
}

Json document_of(const Task& task, const Source& source) {
  const Target& target = task.target;
  // A plug-in sees a kernel with run-time sizes as it is at one anchor.
  std::map<std::string, i64> sizes = source.sizes;
  for (size_t at = 0; at < source.anchor.size(); ++at)
    sizes[task.kernel.ranged->sizes[at].name] = source.anchor[at];
  return {{"name", task.kernel.name},
          {"text", source.text},
          {"sizes", sizes},
          {"flop", task.kernel.flop()},
          {"tensors", mapped(task.kernel.tensors, &Tensor::name)},
          {"arguments", arguments_of(task.kernel)},
          {"target",
           {{"device", target.is_gpu() ? "cuda" : "cpu"},
            {"triple", target.processor.triple},
            {"processor", target.processor.name},
            {"instruction_set", target.processor.instruction_set},
            {"threads", target.threads},
            {"vector_bytes", target.vector_bytes},
            {"vector_registers", target.vector_registers},
            {"cache_bytes", {target.hardware.l1_bytes, target.hardware.l2_bytes, target.hardware.l3_bytes}}}}};
}

Json loops_of(const LoopTree& tree) {
  Json nests = Json::array();
  if (tree.is_for_gpu()) {
    for (const Launch& launch : tree.gpu().launches) {
      if (launch.ahead_of_time) continue;
      Json& shown = nests.emplace_back(nest_of(tree, launch.tensor, false, 1));
      for (const auto& [name, count] :
           {std::pair<const char*, i64>("block", launch.blocks), {"thread", launch.threads}}) {
        shown["loops"].push_back(Json::array({shown["axes"].size(), count, 1, true}));
        shown["axes"].push_back(Json::array({name, count, 1, false}));
      }
    }
    return nests;
  }
  for (const Nest& nest : tree.cpu().nests) {
    if (tree.runs_ahead_of_time(nest)) continue;
    Json& shown = nests.emplace_back(nest_of(tree, nest.result->tensor, nest.is_pack, nest.runs));
    shown["vector_axis"] = nest.vector_axis;
    shown["lanes"] = nest.lanes;
    for (const NestAxis& axis : nest.axes)
      shown["axes"].push_back(Json::array({axis.name, axis.extent, axis.tile(), axis.reduce}));
    for (const NestLoop& loop : nest.loops)
      shown["loops"].push_back(Json::array({loop.axis, loop.counter.extent, loop.step, loop.parallel}));
  }
  return nests;
}

void append_features(const Features& features, Json& shapes, std::vector<std::string>& blobs) {
  shapes.push_back(Json::array({features.rows(), features.width}));
  blobs.resize(1);
  blobs[0].append(reinterpret_cast<const char*>(features.values.data()), features.values.size() * sizeof(float));
}

std::vector<Features> read_features(const Json& shapes, const std::string& blob) {
  std::vector<Features> all;
  std::string_view left = blob;
  for (const Json& shape : shapes) {
    Features& features = all.emplace_back(Features{.width = id_of(shape.at(1))});
    const size_t count = static_cast<size_t>(id_of(shape.at(0))) * features.width;
    if (count == 0) throw InputError("a candidate has no features");
    if (count > left.size() / sizeof(float)) throw InputError("the features do not fill their shape");
    features.values.resize(count);
    std::memcpy(features.values.data(), left.data(), count * sizeof(float));
    left.remove_prefix(count * sizeof(float));
    if (!std::ranges::all_of(features.values, [](float value) { return std::isfinite(value); }))
      throw InputError("a feature is not a finite number");
  }
  return all;
}

}  // namespace hone
