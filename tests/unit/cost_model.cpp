#include "search/cost/cost_model.h"

#include <catch2/catch.hpp>
#include <cmath>

#include "support/rng.h"

namespace hone::test {

TEST_CASE("XGBoost learns a cost that is a sum over a candidate's rows") {
  Rng rng(1);
  const auto draw = [&] {
    Sample sample{{.width = 3}, 1e-3};
    for (int rows = 1 + rng.below(3); rows > 0; --rows) {
      const bool slow = rng.chance(0.5);
      sample.features.values.insert(sample.features.values.end(),
                                    {static_cast<float>(rng.unit()), slow ? 1.F : 0.F, 7});
      sample.seconds *= slow ? 1.5 : 1;
    }
    return sample;
  };
  const auto model = make_cost_model("xgboost", 1);
  std::vector<Sample> samples(300);
  std::ranges::generate(samples, draw);
  model->update(samples);

  const std::vector<double> scores =
      model->predict({{3, {0.5, 0, 7, 0.5, 0, 7}}, {3, {0.5, 0, 7, 0.5, 1, 7}}, {3, {0.5, 1, 7, 0.5, 1, 7}}});
  CHECK(scores[0] - scores[1] == Approx(std::log(1.5)).margin(0.12));
  CHECK(scores[1] - scores[2] == Approx(std::log(1.5)).margin(0.12));
}

TEST_CASE("zero, equal and non-finite times never break a model") {
  const auto model = make_cost_model(GENERATE(from_range(cost_model_names)), 1);
  const double seconds = GENERATE(0.0, -1.0, 1e-3, 1e-320, 1e300, INFINITY, NAN);
  const bool features_vary = GENERATE(false, true);
  std::vector<Sample> samples;
  samples.reserve(60);
  for (int at = 0; at < 60; ++at) {
    samples.push_back({{2, {features_vary ? static_cast<float>(at) : 0, 1}, 100}, at % 2 == 0 ? seconds : 1e-3});
  }
  model->update(samples);
  model->update({});
  for (const double score : model->predict({samples[0].features, samples[1].features})) CHECK(std::isfinite(score));
  CHECK(model->predict({}).empty());
}

TEST_CASE("an untrained model ranks by the analytic estimate") {
  const std::vector<double> scores = make_cost_model("xgboost", 1)->predict({{1, {0}, 100}, {1, {0}, 200}});
  CHECK(scores[0] - scores[1] == Approx(std::log(2)));
}

}  // namespace hone::test
