#include "cost/cost_model.h"

#include <fmt/format.h>

#include <cmath>

#include "support/error.h"
#include "support/rng.h"

namespace hone {
namespace {

/// Scores each candidate on its own, and learns nothing.
class FixedModel : public CostModel {
 public:
  explicit FixedModel(std::function<double(const Features&)> score) : score_(std::move(score)) {}

  std::vector<double> predict(const std::vector<Features>& candidates) override {
    std::vector<double> scores(candidates.size());
    std::ranges::transform(candidates, scores.begin(), std::ref(score_));
    return scores;
  }
  void update(std::vector<Sample> /*samples*/) override {}

 private:
  std::function<double(const Features&)> score_;
};

}  // namespace

std::unique_ptr<CostModel> make_cost_model(std::string_view name, u64 seed) {
  if (name == "xgboost") return make_xgboost_model(seed);
  if (name == "prior")
    return std::make_unique<FixedModel>([](const Features& of) { return -std::log(of.prior_cycles); });
  if (name == "random")
    return std::make_unique<FixedModel>([rng = Rng(seed)](const Features&) mutable { return rng.unit(); });
  throw InputError(fmt::format("unknown cost model '{}'; there are {}", name, fmt::join(cost_model_names, ", ")));
}

}  // namespace hone
