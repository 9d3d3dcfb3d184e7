#pragma once

#include <optional>

#include "trial/requests/measurement.h"

namespace hone {

struct TimedCandidate {
  Trace trace;
  Artifact artifact;
  double seconds = 0;
  bool is_remembered = false;          ///< Its time is from the database, and it has not been timed since.
  std::optional<Artifact> whole = {};  ///< For the finals, if `artifact` is a slice.
};

/// Load that shares caches or hardware threads slows a program by up to about this much. Beyond that it took the
/// cores, which does not slow two timings alike. So no time is corrected to less than this share of a measured one.
constexpr double least_corrected_share = 0.6;

/// The best few programs of one task.
///
/// Other load slows a machine for seconds at a time. So a candidate's time is taken relative to the best so far's
/// at the same moment, and scaled by the best that the best so far has really done.
class Ranking {
 public:
  /// Gives the corrected time. `compared` is the program that was timed beside it, if any.
  double enter(TimedCandidate candidate, u64 compared, double compared_seconds);
  /// A winner of an earlier job. It is always among the finalists.
  void enter_stored_best(TimedCandidate stored_best);
  void disqualify(u64 program);
  /// For a candidate that has been timed as a slice.
  void make_whole(const Artifact& whole);
  /// Notes how fast the machine is just now, from the median of a program that has led.
  void note_pace(u64 compared, double median_seconds);
  /// The best so far's median in the quietest twentieth of the search. Infinite if too little is known.
  double quiet_median() const;
  /// The best that a best so far has really done. Unlike a corrected time, no lucky ratio has lowered it.
  double least_measured() const { return reference_seconds_.at(best_so_far()->artifact.program); }

  /// Its own least sample, if this job has timed it.
  std::optional<double> fastest_of(const TimedCandidate& candidate) const {
    return candidate.is_remembered ? std::nullopt : std::optional(fastest_.at(candidate.artifact.program));
  }

  const TimedCandidate* best_so_far() const { return candidates_.empty() ? nullptr : &candidates_.front(); }
  /// The best so far, and those close enough that noise may hide a better one among them.
  std::vector<TimedCandidate> finalists(size_t most) const;

 private:
  void note_comparison(u64 compared, double seconds);
  double bounded(u64 program, double seconds) const {
    return std::max(seconds, least_corrected_share * fastest_.at(program));
  }

  std::vector<TimedCandidate> candidates_;  ///< The best so far, and then the rest by time.
  std::map<u64, double>
      reference_seconds_;          ///< For each that has led, the time that comparisons with it are scaled by.
  std::map<u64, double> fastest_;  ///< What each has really done.
  std::vector<std::pair<u64, double>> paces_;
  u64 stored_best_ = 0;
};

}  // namespace hone
