#pragma once

#include "search/cost/trained_model.h"
#include "tools/cost_model/corpus.h"

namespace hone::training {

/// An entry with its schedules lowered. Those that today's rules refuse are left out.
struct Example {
  explicit Example(const Entry& entry);

  std::string family;
  std::string key;
  Target target;
  std::vector<LoopTree> trees;
  std::vector<double> seconds;
};

/// Fits the analytic estimate's parameters, and then the trees that correct it.
TrainedModel train(const std::vector<Example>& examples, const Boosting& boosting);

/// For each family and for all together, how well the model and its estimate alone rank the schedules.
Json evaluate(const TrainedModel& model, const std::vector<Example>& examples);

}  // namespace hone::training
