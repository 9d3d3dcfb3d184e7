// Times the finalists against each other. Each is checked and then timed in rounds, one turn a round, so that a
// change in the machine's speed affects all alike. At the end they are checked on extreme values.
#include "trial/worker/finals.h"

#include "support/quantile.h"

namespace hone {
namespace {

constexpr int fewest_rounds = 3;
/// How far the finals may pass their budget to get that many rounds, or a second finalist. The many finals of a
/// short job each get less, as their checks do.
constexpr double grace_seconds = 0.3;

struct Finalist {
  std::unique_ptr<LoadedCandidate> loaded;
  Measurement measurement{Outcome::dropped};

  bool is_in() const { return measurement.outcome == Outcome::ok; }
};

class FinalRounds {
 public:
  FinalRounds(const RunRequest& request, Bench& bench, const Stopwatch& watch)
      : request_(request), bench_(bench), watch_(watch), finalists_(request.artifacts.size()) {}

  void admit(const std::function<std::unique_ptr<LoadedCandidate>()>& make_loaded) {
    double entry_seconds = 0;
    for (size_t at = 0; at < finalists_.size(); ++at) {
      if (has_long_calls() && !has_time_for(entry_seconds, at == 1)) return;
      const Stopwatch entry;
      auto& [loaded, measurement] = finalists_[at];
      loaded = make_loaded();
      loaded->enter(request_.artifacts[at], bench_, request_);
      measurement = loaded->checked_call();
      entry_seconds = entry.seconds();
      if (measurement.seconds > long_call_seconds && !measurement.is_disturbed()) {
        measurement.times = {measurement.seconds};
      } else {
        measurement.turns = measurement.disturbed_turns = 0;
        take_turn(finalists_[at]);
      }
      round_seconds_ += measurement.seconds;
    }
  }

  void take_rounds() {
    for (int round = 1; best() && has_time_for(round_seconds_, round < fewest_rounds); ++round) {
      const Stopwatch this_round;
      for (Finalist& finalist : finalists_) take_turn(finalist);
      round_seconds_ = this_round.seconds();
    }
  }

  /// Checks the finalists on extreme values, fastest first. If calls are long, it stops at the first that passes.
  void try_extremes() {
    if (!best() || !request_.extremes || !bench_.add_extremes()) return;
    std::vector<Finalist*> order;
    for (Finalist& finalist : finalists_) {
      if (finalist.is_in()) order.push_back(&finalist);
    }
    std::ranges::stable_sort(order, {}, [](const Finalist* finalist) { return finalist->measurement.seconds; });
    for (Finalist* finalist : order) {
      const Measurement result = finalist->loaded->checked_call();
      if (result.outcome != Outcome::ok)
        finalist->measurement = {result.outcome, "with extreme values, " + result.message};
      if (finalist->is_in() && has_long_calls()) return;
    }
  }

  std::vector<Measurement> measurements() const {
    std::vector<Measurement> all(finalists_.size());
    std::ranges::transform(finalists_, all.begin(), &Finalist::measurement);
    return all;
  }

 private:
  const Measurement* best() const {
    const Measurement* found = nullptr;
    for (const Finalist& finalist : finalists_) {
      if (finalist.is_in() && (!found || finalist.measurement.seconds < found->seconds))
        found = &finalist.measurement;
    }
    return found;
  }

  bool has_long_calls() const { return best() && best()->seconds > long_call_seconds; }

  /// It leaves time for the winner's call on extreme values.
  bool has_time_for(double seconds, bool with_grace) const {
    return watch_.seconds() + seconds + best()->seconds <
           request_.budget_seconds + (with_grace ? request_.check_effort * grace_seconds : 0);
  }

  static void take_turn(Finalist& finalist) {
    if (!finalist.is_in()) return;
    Measurement& all = finalist.measurement;
    Measurement turn;
    finalist.loaded->time_for(std::min(4 * all.seconds, long_call_seconds) + 2e-3, turn);
    all.turns += turn.turns;
    all.disturbed_turns += turn.disturbed_turns;
    all.times.push_back(median_of(std::move(turn.times)));
    // Other load only ever adds time, and may well disturb half of the turns.
    all.seconds = quantile_of(all.times, 4);
  }

  const RunRequest& request_;
  Bench& bench_;
  const Stopwatch& watch_;
  std::vector<Finalist> finalists_;
  double round_seconds_ = 0;
};

}  // namespace

std::vector<Measurement> hold_finals(const RunRequest& request, Bench& bench,
                                     const std::function<std::unique_ptr<LoadedCandidate>()>& make_loaded,
                                     const Stopwatch& watch) {
  FinalRounds finals(request, bench, watch);
  finals.admit(make_loaded);
  finals.take_rounds();
  finals.try_extremes();
  return finals.measurements();
}

}  // namespace hone
