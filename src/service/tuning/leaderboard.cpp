#include "service/tuning/leaderboard.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

constexpr size_t kept_contenders = 16;
constexpr double finalist_margin = 1.08;
/// A slice's time stands for the whole only to about this.
constexpr double sliced_finalist_margin = 1.3;
constexpr size_t fewest_paces = 4;

}  // namespace

void Leaderboard::note_rival(u64 rival, double seconds) {
  const auto known =
      std::ranges::find(contenders_, rival, [](const Contender& each) { return each.artifact.program; });
  // A stored time that is out of its reach here would make every candidate look as fast.
  if (known != contenders_.end() && std::exchange(known->is_remembered, false) &&
      known->seconds < least_corrected_share * seconds)
    known->seconds = anchors_[rival] = fastest_[rival] = seconds;
  fastest_[rival] = std::min(fastest_[rival], seconds);
  const double gain = seconds / anchors_.at(rival);
  if (gain >= 1) return;
  // The machine is faster than it has been so far, so all earlier times were too long. The leader's own may have
  // been corrected for some of that already.
  const double shift = std::min(1.0, std::max(gain, contenders_.empty() ? 1 : seconds / leader()->seconds));
  for (Contender& earlier : contenders_)
    earlier.seconds = bounded(earlier.artifact.program, earlier.seconds * shift);
  for (auto& [program, anchor] : anchors_) anchor = bounded(program, anchor * gain);
}

double Leaderboard::enter(Contender contender, u64 rival, double rival_seconds) {
  const double measured = contender.seconds;
  fastest_[contender.artifact.program] = measured;
  if (anchors_.contains(rival) && rival_seconds > 0) {
    note_rival(rival, rival_seconds);
    contender.seconds = bounded(contender.artifact.program, measured * anchors_.at(rival) / rival_seconds);
  }
  const double corrected = contender.seconds;
  const double to_beat = contenders_.empty() ? measured : anchors_.at(contenders_.front().artifact.program);
  if (contenders_.empty() || corrected < 0.997 * to_beat) {
    // A lucky ratio must not lower the anchor, or each new leader would be harder to beat than the last.
    anchors_[contender.artifact.program] = std::min(measured, to_beat);
    contenders_.insert(contenders_.begin(), std::move(contender));
  } else {
    contenders_.push_back(std::move(contender));
  }
  std::stable_sort(contenders_.begin() + 1, contenders_.end(),
                   [](auto& a, auto& b) { return a.seconds < b.seconds; });
  if (contenders_.size() > kept_contenders)
    contenders_.erase(contenders_.end() - (contenders_.back().artifact.program == champion_ ? 2 : 1));
  return corrected;
}

void Leaderboard::enter_champion(Contender champion) {
  champion_ = champion.artifact.program;
  enter(std::move(champion), 0, 0);
}

void Leaderboard::disqualify(u64 program) {
  std::erase_if(contenders_, [&](const Contender& contender) { return contender.artifact.program == program; });
  if (const Contender* first = leader()) anchors_.try_emplace(first->artifact.program, first->seconds);
}

void Leaderboard::make_whole(const Artifact& whole) {
  for (Contender& contender : contenders_) {
    if (contender.artifact.program == whole.program) contender.whole = whole;
  }
}

void Leaderboard::note_pace(u64 rival, double median_seconds) {
  if (median_seconds > 0 && anchors_.contains(rival)) paces_.emplace_back(rival, median_seconds);
}

double Leaderboard::quiet_median() const {
  if (paces_.size() < fewest_paces || contenders_.empty()) return INFINITY;
  std::vector<double> ratios;
  ratios.reserve(paces_.size());
  for (const auto& [program, median] : paces_) ratios.push_back(median / anchors_.at(program));
  const auto quiet = ratios.begin() + count_of(ratios) / 20;
  std::ranges::nth_element(ratios, quiet);
  return *quiet * least_measured();
}

std::vector<Contender> Leaderboard::finalists(size_t most) const {
  std::vector<Contender> chosen;
  for (const Contender& contender : contenders_) {
    const double margin =
        leader()->artifact.is_slice() || contender.artifact.is_slice() ? sliced_finalist_margin : finalist_margin;
    const bool close = chosen.size() < most && contender.seconds <= margin * leader()->seconds;
    if (close || (contender.artifact.program == champion_ && most > 1)) chosen.push_back(contender);
  }
  return chosen;
}

}  // namespace hone
