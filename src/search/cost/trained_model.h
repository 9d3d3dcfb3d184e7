#pragma once

#include "search/cost/forest.h"
#include "search/cost/parameters.h"

namespace hone {

/// What Hone knows about a family of processors before it has timed anything. `tools/cost-model train` makes it.
struct TrainedModel {
  CostParameters parameters;
  Forest forest;
  /// The rate at which the machine that it was trained on got through the estimate's cycles.
  double cycles_per_second = 1e9;
  Json provenance = Json::object();

  bool has_trees() const { return !forest.leaves.empty(); }
  /// The nests of a candidate, with the cycles that the forest expects of them.
  NestFeatures predict(const LoopTree& tree, const Estimate& estimate, const Target& target) const;
};

constexpr int trained_model_format = 1;

std::string to_text(const TrainedModel& model);
/// A forest that was trained on other columns than today's is left out. Throws InputError.
TrainedModel parse_trained_model(std::string_view text);

/// The one that ships with Hone. For a GPU or a DSP it has no trees, and parameters that were never fitted.
const TrainedModel& trained_model_for(const Processor& processor);

}  // namespace hone
