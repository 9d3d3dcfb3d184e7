#include "service/tuning/regimes.h"

#include <cmath>

#include "support/ranges.h"

namespace hone {
namespace {

/// A further regime has to gain this much, summed over the sizes that it serves. Less than that may be noise, and
/// its code has to be built and kept in cache.
constexpr double least_gain = 0.06;

struct Path {
  double cost = 0;
  std::vector<int> choices;
};

}  // namespace

// This is Viterbi's algorithm: for each schedule, it keeps the cheapest choices so far that end in that one.
std::vector<int> choose_regimes(const std::vector<SurveyedTimes>& schedules, const std::vector<double>& weights,
                                bool may_change) {
  std::vector<Path> paths(schedules.size());
  for (size_t point = 0; point < weights.size(); ++point) {
    paths = mapped(numbers_below(count_of(schedules)), [&](int at) {
      Path best = paths[at];
      for (size_t other = 0; other < paths.size() && may_change; ++other) {
        if (schedules[other].weights_layout == schedules[at].weights_layout &&
            paths[other].cost + least_gain < best.cost)
          best = {paths[other].cost + least_gain, paths[other].choices};
      }
      best.cost += weights[point] * std::log(schedules[at].seconds[point]);
      best.choices.push_back(at);
      return best;
    });
  }
  return std::ranges::min(paths, {}, &Path::cost).choices;
}

}  // namespace hone
