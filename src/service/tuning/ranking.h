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

/// Load that shares caches or hardware threads slows all programs alike, by up to about this factor. A larger
/// slowdown means lost cores, which is erratic. So no time is corrected to less than this share of a measured one.
constexpr double least_corrected_share = 0.6;

/// The fastest few programs of one task, with their times corrected for other load on the machine.
///
/// Such load slows a machine for seconds at a time, so times from different moments cannot be compared. Each trial
/// therefore times the best program so far as well, and the ratio of the two is scaled by that program's best time.
class Ranking {
 public:
  /// Gives the corrected time. `compared` is the program that was timed beside it, if any.
  double enter(TimedCandidate candidate, u64 compared, double compared_seconds);
  /// A winner of an earlier job. It is always among the finalists.
  void enter_stored_best(TimedCandidate stored_best);
  void disqualify(u64 program);
  /// For a candidate that has been timed as a slice.
  void make_whole(const Artifact& whole);
  /// Records the machine's current speed, as the median time of a program that is or was the best.
  void note_pace(u64 compared, double median_seconds);
  /// The median time of the best program at the 5th percentile of load. Infinite with too few samples.
  double quiet_median() const;
  /// The least time really measured for a best program. Unlike a corrected time, no noisy ratio has lowered it.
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

  std::vector<TimedCandidate> candidates_;   ///< The best so far, and then the rest by time.
  std::map<u64, double> reference_seconds_;  ///< For each that has been the best: what scales ratios to it.
  std::map<u64, double> fastest_;            ///< The least time measured for each.
  std::vector<std::pair<u64, double>> paces_;
  u64 stored_best_ = 0;
};

}  // namespace hone
