#include "search/cost/trained_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "search/trained/text.h"
#include "support/errors.h"

namespace hone {

NestFeatures TrainedModel::predict(const LoopTree& tree, const Estimate& estimate, const Target& target) const {
  NestFeatures features = nest_features(tree, estimate, target);
  forest.correct(features);
  return features;
}

std::string to_text(const TrainedModel& model) {
  Json head{{"format", trained_model_format},
            {"provenance", model.provenance},
            {"cycles_per_second", model.cycles_per_second},
            {"features", nest_feature_names()},
            {"depth", model.forest.depth}};
  list_parameters(model.parameters, [&](const char* name, double value) { head["parameters"][name] = value; });
  // The trees take a line for each array, and no more digits than they need.
  std::string text = to_text(head, 1);
  text.resize(text.rfind("\n}"));
  return fmt::format("{},\n \"columns\": [{}],\n \"thresholds\": [{}],\n \"leaves\": [{:.2g}]\n}}\n", text,
                     fmt::join(model.forest.columns, ","), fmt::join(model.forest.thresholds, ","),
                     fmt::join(model.forest.leaves, ","));
}

TrainedModel parse_trained_model(std::string_view text) {
  const Json stored = Json::parse(text);
  if (stored.at("format") != trained_model_format)
    throw input_error("a trained model has format {}, not {}", trained_model_format, stored["format"].dump());
  TrainedModel model{.cycles_per_second = stored.at("cycles_per_second"), .provenance = stored.at("provenance")};
  list_parameters(model.parameters,
                  [&](const char* name, double& value) { value = stored.at("parameters").value(name, value); });
  if (stored.at("features") == nest_feature_names())
    model.forest = {stored.at("depth"), stored.at("columns"), stored.at("thresholds"), stored.at("leaves")};
  return model;
}

const TrainedModel& trained_model_for(const Processor& processor) {
  static const TrainedModel untrained;
  const Architecture architecture = processor.architecture();
  if (architecture != Architecture::x86 && architecture != Architecture::aarch64) return untrained;
  static const TrainedModel for_cpus = parse_trained_model(trained_model_text());
  return for_cpus;
}

}  // namespace hone
