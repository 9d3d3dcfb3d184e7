#include "trial/worker/survey.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <cmath>

#include "support/quantile.h"

namespace hone {
namespace {

/// There are many sizes, so each gets few samples. Those start at the corners, where the tails are.
constexpr double work_of_a_check = usual_check_work / 100;
constexpr double shortest_turn_seconds = 0.3e-3;
constexpr double longest_turn_seconds = 3e-3;
constexpr int rounds = 3;

class Survey {
 public:
  Survey(const RunRequest& request, const std::function<std::unique_ptr<LoadedCandidate>()>& make_loaded)
      : request_(request), measurements_(request.artifacts.size()) {
    while (loaded_.size() < request.artifacts.size()) loaded_.push_back(make_loaded());
  }

  std::vector<Measurement> run() {
    for (size_t nth = 0; nth < request_.sizes.size(); ++nth) {
      Source source = request_.source;
      source.anchor = request_.sizes[nth];
      // The two kinds of bench have their guard pages at opposite ends. Overruns are likelier at the far one.
      Bench bench(source, /*with_real_values=*/nth % 4 == 3, request_.threads);
      bench.prepare_checks(work_of_a_check);
      for_each_sound([&](size_t at) {
        loaded_[at]->enter(request_.artifacts[at], bench, request_);
        check(at, "");
      });
      if (request_.budget_seconds > 0) time_all();
      if (request_.extremes && nth + 1 == request_.sizes.size() && bench.add_extremes())
        for_each_sound([&](size_t at) { check(at, " with extreme values"); });
      ++done_;
    }
    return std::move(measurements_);
  }

 private:
  void for_each_sound(const std::function<void(size_t)>& visit) const {
    for (size_t at = 0; at < loaded_.size(); ++at) {
      if (measurements_[at].outcome == Outcome::ok) visit(at);
    }
  }

  void check(size_t at, std::string_view how) {
    const Measurement result = loaded_[at]->checked_call();
    if (result.outcome == Outcome::ok) return;
    measurements_[at] = {result.outcome, fmt::format("at the sizes {}{}, {}",
                                                     fmt::join(request_.sizes[done_], ", "), how, result.message)};
  }

  /// In turns, so that a change in the machine's speed affects all alike.
  void time_all() {
    const auto turns = static_cast<double>(rounds * request_.sizes.size() * loaded_.size());
    const double turn_seconds =
        std::clamp(request_.budget_seconds / turns, shortest_turn_seconds, longest_turn_seconds);
    for_each_sound([&](size_t at) { measurements_[at].times.push_back(INFINITY); });
    for (int round = 0; round < rounds; ++round) {
      for_each_sound([&](size_t at) {
        Measurement turn;
        loaded_[at]->time_for(turn_seconds, turn);
        Measurement& all = measurements_[at];
        all.times.back() = std::min(all.times.back(), median_of(std::move(turn.times)));
        all.turns += turn.turns;
        all.disturbed_turns += turn.disturbed_turns;
      });
    }
  }

  const RunRequest& request_;
  std::vector<std::unique_ptr<LoadedCandidate>> loaded_;
  std::vector<Measurement> measurements_;
  size_t done_ = 0;  ///< How many of the sizes.
};

}  // namespace

std::vector<Measurement> hold_survey(const RunRequest& request,
                                     const std::function<std::unique_ptr<LoadedCandidate>()>& make_loaded) {
  return Survey(request, make_loaded).run();
}

}  // namespace hone
