#include "search/cost/cost_model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "hone/error.h"
#include "support/rng.h"

namespace hone {
namespace {

/// Scores each candidate on its own, and learns nothing.
class FixedModel : public CostModel {
 public:
  explicit FixedModel(std::function<double(const Features&)> score) : score_(std::move(score)) {}

  std::vector<double> predict(const std::vector<Features>& candidates) override {
    return mapped(candidates, score_);
  }
  void update(std::vector<Sample> /*samples*/) override {}

 private:
  std::function<double(const Features&)> score_;
};

/// Hides the analytic estimate from another model, to show what it is worth.
class WithoutPrior : public CostModel {
 public:
  explicit WithoutPrior(std::unique_ptr<CostModel> model) : model_(std::move(model)) {}

  std::vector<double> predict(const std::vector<Features>& candidates) override {
    return model_->predict(mapped(candidates, blind));
  }
  void update(std::vector<Sample> samples) override { model_->update(blinded(std::move(samples))); }
  Training begin_update(std::vector<Sample> samples) override {
    return model_->begin_update(blinded(std::move(samples)));
  }

 private:
  static std::vector<Sample> blinded(std::vector<Sample> samples) {
    for (Sample& sample : samples) sample.features = blind(sample.features);
    return samples;
  }

  static Features blind(const Features& all) {
    Features kept{.width = all.width - all.estimate_columns};
    for (int row = 0; row < all.rows(); ++row) {
      std::ranges::copy(all.row(row).first(kept.width), std::back_inserter(kept.values));
    }
    return kept;
  }

  std::unique_ptr<CostModel> model_;
};

}  // namespace

std::unique_ptr<CostModel> make_cost_model(std::string_view name, u64 seed,
                                           std::shared_ptr<Experience> experience) {
  if (name == "xgboost") return make_xgboost_model(seed, std::move(experience));
  if (name == "xgboost-alone") return std::make_unique<WithoutPrior>(make_xgboost_model(seed));
  if (name == "trained")
    return std::make_unique<FixedModel>([](const Features& of) { return -std::log(of.expected_cycles()); });
  if (name == "prior")
    return std::make_unique<FixedModel>([](const Features& of) { return -std::log(of.prior_cycles); });
  if (name == "random")
    return std::make_unique<FixedModel>([rng = Rng(seed)](const Features&) mutable { return rng.unit(); });
  throw InputError(fmt::format("unknown cost model '{}'; there are {}", name, fmt::join(cost_model_names, ", ")));
}

}  // namespace hone
