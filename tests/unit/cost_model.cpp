#include "search/cost/cost_model.h"

#include <catch2/catch.hpp>
#include <cmath>
#include <deque>

#include "search/cost/experience.h"
#include "search/cost/trained_model.h"
#include "support/rng.h"
#include "tests/support/kernels.h"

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

namespace {

/// Each nest has two columns, and takes twice its expected time if the second is set. Each task has a pace of its
/// own.
Sample draw_nests(Rng& rng, double pace) {
  Sample sample{{1, {0}}};
  for (int nests = 1 + rng.below(3); nests > 0; --nests) {
    const bool is_slow = rng.chance(0.5);
    NestFeatures& features = sample.features.nests;
    features.values.insert(features.values.end(), {static_cast<float>(rng.unit()), is_slow ? 1.F : 0.F});
    features.cycles.push_back(1 + rng.unit());
    sample.seconds += pace * features.cycles.back() * (is_slow ? 2 : 1);
  }
  return sample;
}

}  // namespace

TEST_CASE("a forest finds the nests that are slow, from the times of whole candidates") {
  Rng rng(1);
  std::deque<Sample> samples;
  std::vector<TimedNests> timings;
  for (u64 task = 0; task < 60; ++task) {
    const double pace = 0.5 + rng.unit();
    for (int candidate = 0; candidate < 12; ++candidate) {
      const Sample& sample = samples.emplace_back(draw_nests(rng, pace));
      timings.push_back({&sample.features.nests, sample.seconds, task});
    }
  }
  TrainedModel model{
      .forest = fit_forest(timings, {.trees = 101, .depth = 3, .learning_rate = 0.3, .least_leaf_weight = 2})};
  model.parameters.fork_cycles = 123;
  const TrainedModel read = parse_trained_model(to_text(model));
  CHECK(read.parameters.fork_cycles == 123);
  NestFeatures both{{0.5, 0, 0.5, 1}, {1, 1}};
  read.forest.correct(both);
  CHECK(both.cycles[1] / both.cycles[0] == Approx(2).margin(0.1));
}

TEST_CASE("a task with no timings of its own gains from those of the job's other tasks") {
  Rng rng(1);
  const auto experience = std::make_shared<Experience>();
  const std::vector<Features> two{{.nests = {{0.5, 0}, {1}}}, {.nests = {{0.5, 1}, {1}}}};
  const auto newcomer = make_cost_model("xgboost", 0, experience);
  CHECK(newcomer->predict(two)[0] == newcomer->predict(two)[1]);
  for (u64 task = 1; task < 40; ++task) {
    std::vector<Sample> samples(8);
    std::ranges::generate(samples, [&] { return draw_nests(rng, 1e-6); });
    make_cost_model("xgboost", task, experience)->update(samples);
  }
  CHECK(newcomer->predict(two)[0] - newcomer->predict(two)[1] > 0.2);
}

TEST_CASE(
    "the model that ships was trained on today's features, and on none of the families that it was tested on") {
  const TrainedModel& model = trained_model_for(fixed_target().processor);
  INFO("after a change to the features, run tools/cost-model train");
  REQUIRE(!model.forest.leaves.empty());
  CHECK(std::ranges::max(model.forest.columns) < nest_feature_names().size());
  for (const auto& family : model.provenance["held_out"].items())
    CHECK(!model.provenance["families"].contains(family.key()));
}

}  // namespace hone::test
