#include "search/cost/forest.h"

#include <cmath>
#include <unordered_map>

#include "search/cost/booster.h"
#include "support/json.h"

namespace hone {
namespace {

/// A candidate that is far behind, both as timed and as predicted, still counts for this much.
constexpr double least_weight = 0.05;
/// The loss grows only linearly beyond this error in a logarithm, since a disturbed timing can be off by any
/// amount.
constexpr double outlier_error = 0.2;
/// An error that all of a task's candidates share changes no rank. It counts for this much, so that the model also
/// predicts times.
constexpr double shared_error_weight = 0.1;

/// Copies the subtree at `node` of one of XGBoost's trees to `place` of the forest's last. A leaf that is not at
/// the bottom is repeated down to there.
void copy_subtree(const Json& tree, int node, size_t place, Forest& forest) {
  const size_t inner = (size_t{1} << forest.depth) - 1;
  const float value = tree["split_conditions"][node];
  if (place >= inner) {
    forest.leaves[forest.leaves.size() - (inner + 1) + (place - inner)] = value;
    return;
  }
  const bool is_leaf = tree["left_children"][node] < 0;
  if (!is_leaf) {
    forest.columns[forest.columns.size() - inner + place] = tree["split_indices"][node];
    forest.thresholds[forest.thresholds.size() - inner + place] = value;
  }
  copy_subtree(tree, is_leaf ? node : tree["left_children"][node].get<int>(), 2 * place + 1, forest);
  copy_subtree(tree, is_leaf ? node : tree["right_children"][node].get<int>(), 2 * place + 2, forest);
}

Forest forest_of(const Booster& booster, int depth) {
  Forest forest{depth};
  const size_t leaves = size_t{1} << depth;
  const Json saved = Json::parse(booster.to_json());
  for (const Json& tree : saved["learner"]["gradient_booster"]["model"]["trees"]) {
    forest.columns.resize(forest.columns.size() + leaves - 1);
    forest.thresholds.resize(forest.columns.size());
    forest.leaves.resize(forest.leaves.size() + leaves);
    copy_subtree(tree, 0, 0, forest);
  }
  return forest;
}

}  // namespace

void Forest::correct(NestFeatures& candidate) const {
  // Walks of several trees side by side hide the latency of each one's loads.
  constexpr size_t abreast = 8;
  const size_t inner = (size_t{1} << depth) - 1;
  const size_t trees = leaves.size() >> depth;
  for (size_t nest = 0; nest < candidate.cycles.size(); ++nest) {
    const float* row = candidate.row(nest);
    float sum = 0;
    for (size_t first = 0; first < trees; first += abreast) {
      const size_t count = std::min(abreast, trees - first);
      std::array<size_t, abreast> places{};
      for (int level = 0; level < depth; ++level) {
        for (size_t at = 0; at < count; ++at) {
          const size_t node = (first + at) * inner + places[at];
          places[at] = 2 * places[at] + 1 + static_cast<size_t>(row[columns[node]] >= thresholds[node]);
        }
      }
      for (size_t at = 0; at < count; ++at) sum += leaves[((first + at) << depth) + places[at] - inner];
    }
    candidate.cycles[nest] *= std::exp(sum);
  }
}

/// The squared errors of the differences between all pairs of a task's candidates add up to the variance of their
/// errors, so that is what this measures. Candidates that are fast, or are predicted to be, weigh most.
RankingLoss::RankingLoss(std::span<const TimedNests> timings, std::span<const double> predicted) {
  struct Totals {
    double least_measured = INFINITY;
    double least_predicted = INFINITY;
    double weight = 0;
    double error = 0;
  };
  std::unordered_map<u64, Totals> tasks;
  const std::vector<double> measured =
      mapped(timings, [](const TimedNests& each) { return std::log(each.cycles); });
  const std::vector<Totals*> totals = mapped(timings, [&](const TimedNests& each) { return &tasks[each.task]; });
  for (size_t at = 0; at < timings.size(); ++at) {
    totals[at]->least_measured = std::min(totals[at]->least_measured, measured[at]);
    totals[at]->least_predicted = std::min(totals[at]->least_predicted, predicted[at]);
  }
  for (size_t at = 0; at < timings.size(); ++at) {
    const double behind =
        std::min(measured[at] - totals[at]->least_measured, predicted[at] - totals[at]->least_predicted);
    weights.push_back(std::max(std::exp(-2 * behind), least_weight));
    totals[at]->weight += weights[at];
    totals[at]->error += weights[at] * (predicted[at] - measured[at]);
  }
  for (size_t at = 0; at < timings.size(); ++at) {
    const double shared = totals[at]->error / totals[at]->weight;
    const double error = predicted[at] - measured[at] - shared;
    const double bounded = std::clamp(error, -outlier_error, outlier_error);
    gradients.push_back(weights[at] * (bounded + shared_error_weight * shared));
    loss += weights[at] * (bounded * (error - bounded / 2) + shared_error_weight * shared * shared / 2);
  }
  loss /= std::reduce(weights.begin(), weights.end());
}

Forest fit_forest(std::span<const TimedNests> timings, const Boosting& boosting) {
  std::vector<float> values;
  for (const TimedNests& each : timings)
    values.insert(values.end(), each.features->values.begin(), each.features->values.end());
  const Matrix rows(values, timings[0].features->width());
  Booster booster(rows, {{"tree_method", "hist"},
                         {"max_bin", "64"},
                         {"max_depth", std::to_string(boosting.depth)},
                         {"eta", std::to_string(boosting.learning_rate)},
                         {"min_child_weight", std::to_string(boosting.least_leaf_weight)},
                         {"lambda", std::to_string(boosting.least_leaf_weight)},
                         {"colsample_bytree", "0.5"},
                         {"seed", std::to_string(boosting.seed % 1'000'000)}});
  for (int tree = 0; tree < boosting.trees; ++tree) {
    const std::span<const float> outputs = booster.outputs(rows);
    std::vector<double> cycles;
    std::vector<double> totals;
    for (const TimedNests& each : timings) {
      double& total = totals.emplace_back();
      for (const double expected : each.features->cycles) {
        cycles.push_back(expected * std::exp(outputs[cycles.size()]));
        total += cycles.back();
      }
    }
    const RankingLoss ranking(timings, mapped(totals, [](double total) { return std::log(total); }));
    std::vector<float> gradients;
    std::vector<float> hessians;
    for (size_t at = 0; at < timings.size(); ++at) {
      for (size_t nest = 0; nest < timings[at].features->cycles.size(); ++nest) {
        // A nest answers for a candidate's error by its share of the time.
        const double share = cycles[gradients.size()] / totals[at];
        gradients.push_back(static_cast<float>(share * ranking.gradients[at]));
        hessians.push_back(static_cast<float>(share * ranking.weights[at]));
      }
    }
    booster.add_tree(rows, gradients, hessians);
  }
  return forest_of(booster, boosting.depth);
}

}  // namespace hone
