#include "service/tuning/ranking.h"

#include <cmath>

#include "support/quantile.h"
#include "support/ranges.h"

namespace hone {

void Ranking::note_comparison(u64 compared, double seconds) {
  const auto known =
      std::ranges::find(candidates_, compared, [](const TimedCandidate& each) { return each.artifact.program; });
  // A stored time that cannot be reproduced here is replaced, or every candidate would be scaled down to it.
  if (known != candidates_.end() && std::exchange(known->is_remembered, false) &&
      known->seconds < least_corrected_share * seconds)
    known->seconds = reference_seconds_[compared] = fastest_[compared] = seconds;
  fastest_[compared] = std::min(fastest_[compared], seconds);
  const double gain = seconds / reference_seconds_.at(compared);
  if (gain >= 1) return;
  // The machine is faster than it has been so far, so all earlier times were too long. The best so far's own may
  // have been corrected for some of that already.
  const double shift = std::min(1.0, std::max(gain, candidates_.empty() ? 1 : seconds / best_so_far()->seconds));
  for (TimedCandidate& earlier : candidates_)
    earlier.seconds = bounded(earlier.artifact.program, earlier.seconds * shift);
  for (auto& [program, reference] : reference_seconds_) reference = bounded(program, reference * gain);
}

double Ranking::enter(TimedCandidate candidate, u64 compared, double compared_seconds) {
  constexpr size_t kept_candidates = 16;
  const double measured = candidate.seconds;
  fastest_[candidate.artifact.program] = measured;
  if (reference_seconds_.contains(compared) && compared_seconds > 0) {
    note_comparison(compared, compared_seconds);
    candidate.seconds =
        bounded(candidate.artifact.program, measured * reference_seconds_.at(compared) / compared_seconds);
  }
  const double corrected = candidate.seconds;
  const double to_beat =
      candidates_.empty() ? measured : reference_seconds_.at(candidates_.front().artifact.program);
  if (candidates_.empty() || corrected < 0.997 * to_beat) {
    // A lucky ratio must not lower the reference time, or each new best so far would be harder to beat than the
    // last.
    reference_seconds_[candidate.artifact.program] = std::min(measured, to_beat);
    candidates_.insert(candidates_.begin(), std::move(candidate));
  } else {
    candidates_.push_back(std::move(candidate));
  }
  std::stable_sort(candidates_.begin() + 1, candidates_.end(),
                   [](auto& a, auto& b) { return a.seconds < b.seconds; });
  if (candidates_.size() > kept_candidates)
    candidates_.erase(candidates_.end() - (candidates_.back().artifact.program == stored_best_ ? 2 : 1));
  return corrected;
}

void Ranking::enter_stored_best(TimedCandidate stored_best) {
  stored_best_ = stored_best.artifact.program;
  enter(std::move(stored_best), 0, 0);
}

void Ranking::disqualify(u64 program) {
  std::erase_if(candidates_,
                [&](const TimedCandidate& candidate) { return candidate.artifact.program == program; });
  if (const TimedCandidate* first = best_so_far())
    reference_seconds_.try_emplace(first->artifact.program, first->seconds);
}

void Ranking::make_whole(const Artifact& whole) {
  for (TimedCandidate& candidate : candidates_) {
    if (candidate.artifact.program == whole.program) candidate.whole = whole;
  }
}

void Ranking::note_pace(u64 compared, double median_seconds) {
  if (median_seconds > 0 && reference_seconds_.contains(compared)) paces_.emplace_back(compared, median_seconds);
}

double Ranking::quiet_median() const {
  constexpr size_t fewest_paces = 4;
  if (paces_.size() < fewest_paces || candidates_.empty()) return INFINITY;
  const auto ratio = [&](const auto& pace) { return pace.second / reference_seconds_.at(pace.first); };
  return quantile_of(mapped(paces_, ratio), 20) * least_measured();
}

std::vector<TimedCandidate> Ranking::finalists(size_t most) const {
  constexpr double finalist_margin = 1.08;
  // A slice, which is a part of a long call, predicts the whole call's time only to about this factor.
  constexpr double sliced_finalist_margin = 1.3;
  std::vector<TimedCandidate> chosen;
  for (const TimedCandidate& candidate : candidates_) {
    const double margin = best_so_far()->artifact.is_slice() || candidate.artifact.is_slice()
                              ? sliced_finalist_margin
                              : finalist_margin;
    const bool close = chosen.size() < most && candidate.seconds <= margin * best_so_far()->seconds;
    if (close || (candidate.artifact.program == stored_best_ && most > 1)) chosen.push_back(candidate);
  }
  return chosen;
}

}  // namespace hone
