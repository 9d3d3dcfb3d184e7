#include "tools/cost_model/train.h"

#include <fmt/format.h>

#include <cmath>
#include <deque>

#include "support/quantile.h"

namespace hone::training {
namespace {

/// A few dozen parameters need no more, and each step of their fit estimates them all again.
constexpr size_t most_kernels_for_parameters = 400;
/// What it adds to the loss to move a parameter by a factor of e. One that the corpus says little about stays put.
/// With a twentieth of this, the parameters drift far from any real core and the model ranks no better.
constexpr double parameter_stiffness = 4e-4;

/// The estimate's cycles have no fixed length, so they are measured by the kernel in the middle.
double cycles_per_second(const std::vector<const Example*>& examples, const CostParameters& parameters) {
  return median_of(mapped(examples, [&](const Example* example) {
    const auto fastest = std::ranges::min_element(example->seconds) - example->seconds.begin();
    return estimate(example->trees[fastest], example->target, parameters).cycles / example->seconds[fastest];
  }));
}

double loss_of(const std::vector<const Example*>& examples, const CostParameters& parameters) {
  const double rate = cycles_per_second(examples, parameters);
  std::vector<TimedNests> timings;
  std::vector<double> predicted;
  for (u64 task = 0; task < examples.size(); ++task) {
    const Example& example = *examples[task];
    for (size_t at = 0; at < example.trees.size(); ++at) {
      timings.push_back({nullptr, rate * example.seconds[at], task});
      predicted.push_back(std::log(estimate(example.trees[at], example.target, parameters).cycles));
    }
  }
  return RankingLoss(timings, predicted).loss;
}

/// By coordinate descent, since the estimate is full of steps and has no useful gradient.
CostParameters fit_parameters(const std::vector<const Example*>& examples) {
  CostParameters parameters;
  std::vector<double*> values;
  list_parameters(parameters, [&](const char*, double& value) { values.push_back(&value); });
  const std::vector<double> starts = mapped(values, [](const double* value) { return *value; });
  const auto loss = [&] {
    double moved = 0;
    for (size_t at = 0; at < values.size(); ++at) moved += std::pow(std::log(*values[at] / starts[at]), 2);
    return loss_of(examples, parameters) + parameter_stiffness * moved;
  };
  double best = loss();
  for (const double step : {1.6, 1.6, 1.25, 1.1}) {
    for (double* value : values) {
      for (const double factor : {step, 1 / step}) {
        const double before = *value;
        *value = std::stod(fmt::format("{:.3g}", before * factor));
        const double tried = loss();
        if (tried < best) {
          best = tried;
          break;
        }
        *value = before;
      }
    }
  }
  return parameters;
}

/// Spearman's.
double rank_correlation(const std::vector<double>& a, const std::vector<double>& b) {
  const auto rank_in = [](const std::vector<double>& all, double value) {
    const auto below = std::ranges::count_if(all, [&](double other) { return other < value; });
    return static_cast<double>(below) + static_cast<double>(std::ranges::count(all, value) - 1) / 2;
  };
  const double count = count_of(a);
  double squares = 0;
  for (size_t at = 0; at < a.size(); ++at) squares += std::pow(rank_in(a, a[at]) - rank_in(b, b[at]), 2);
  return 1 - 6 * squares / (count * (count * count - 1));
}

struct Scores {
  int kernels = 0;
  double correlation = 0;
  double first_pick = 0;  ///< The logarithm of its speed, as a share of the fastest schedule's.
  double time_error = 0;  ///< Of that pick, as a logarithm.

  void add(const std::vector<double>& predicted, const std::vector<double>& measured) {
    const auto pick = std::ranges::min_element(predicted) - predicted.begin();
    ++kernels;
    correlation += rank_correlation(predicted, measured);
    first_pick += std::log(std::ranges::min(measured) / measured[pick]);
    time_error += std::abs(std::log(predicted[pick] / measured[pick]));
  }

  Json means() const {
    const auto rounded = [](double value) { return std::round(1000 * value) / 1000; };
    return {{"rank_correlation", rounded(correlation / kernels)},
            {"first_pick", rounded(std::exp(first_pick / kernels))},
            {"time_error", rounded(std::exp(time_error / kernels))}};
  }
};

}  // namespace

Example::Example(const Entry& entry) : family(entry.family) {
  const Task task = entry.task();
  key = task.kernel.key();
  target = task.target;
  for (size_t at = 0; at < entry.schedules.size(); ++at) {
    LoopTree tree;
    if (replay(task.kernel, parse_trace(entry.schedules[at]), tree) != Rejection::none) continue;
    trees.push_back(std::move(tree));
    seconds.push_back(entry.seconds.at(at));
  }
}

TrainedModel train(const std::vector<Example>& examples, const Boosting& boosting) {
  std::vector<const Example*> some;
  const size_t stride = examples.size() / most_kernels_for_parameters + 1;
  for (size_t at = 0; at < examples.size(); at += stride) some.push_back(&examples[at]);
  TrainedModel model{fit_parameters(some)};
  model.cycles_per_second = std::round(cycles_per_second(some, model.parameters));

  std::deque<NestFeatures> features;
  std::vector<TimedNests> timings;
  for (u64 task = 0; task < examples.size(); ++task) {
    const auto& [family, key, target, trees, seconds] = examples[task];
    for (size_t at = 0; at < trees.size(); ++at) {
      features.push_back(nest_features(trees[at], estimate(trees[at], target, model.parameters), target));
      timings.push_back({&features.back(), model.cycles_per_second * seconds[at], task});
    }
  }
  model.forest = fit_forest(timings, boosting);
  return model;
}

Json evaluate(const TrainedModel& model, const std::vector<Example>& examples) {
  std::map<std::string, std::map<std::string, Scores>> families;
  for (const Example& example : examples) {
    std::map<std::string, std::vector<double>> predicted;
    for (const LoopTree& tree : example.trees) {
      const Estimate fitted = estimate(tree, example.target, model.parameters);
      const auto add = [&](const char* name, double cycles) {
        predicted[name].push_back(cycles / model.cycles_per_second);
      };
      add("unfitted", estimate(tree, example.target, {}).cycles);
      add("prior", fitted.cycles);
      add("trained", model.predict(tree, fitted, example.target).total_cycles());
    }
    for (const auto& [name, seconds] : predicted) {
      for (const std::string& family : {example.family, std::string("all")})
        families[family][name].add(seconds, example.seconds);
    }
  }
  Json all = Json::object();
  for (const auto& [family, scores] : families) {
    all[family]["kernels"] = scores.begin()->second.kernels;
    for (const auto& [name, each] : scores) all[family][name] = each.means();
  }
  return all;
}

}  // namespace hone::training
