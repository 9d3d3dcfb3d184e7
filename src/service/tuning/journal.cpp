#include "service/tuning/journal.h"

namespace hone {
namespace {

constexpr size_t most_unsaved = 4096;
/// A crash gives a job back at most this much of its time budget.
constexpr double longest_pause_seconds = 1;

}  // namespace

bool Journal::has_room() const { return fault_.empty() && unsaved_.size() < most_unsaved; }

JobStatus Journal::shown(double clock) const {
  JobStatus status = stored_;
  if (status.state == JobState::running) status.seconds = running_seconds(clock);
  if (fault_.empty()) return status;
  status.state = JobState::paused;
  status.waiting = "its trials cannot be stored (" + fault_ + "); it goes on once there is room on the disk";
  return status;
}

void Journal::add(std::vector<Record> records) { std::ranges::move(records, std::back_inserter(unsaved_)); }

bool Journal::is_due(double clock) const {
  return !saving_ && (clock - last_save_ >= longest_pause_seconds || (fault_.empty() && !unsaved_.empty()));
}

const std::vector<Record>& Journal::begin_save(const JobStatus& status, double clock) {
  saving_ = status;
  saving_records_ = unsaved_.size();
  last_save_ = clock;
  return unsaved_;
}

void Journal::saved(double clock) {
  stored_ = *std::exchange(saving_, std::nullopt);
  unsaved_.erase(unsaved_.begin(), unsaved_.begin() + static_cast<i64>(saving_records_));
  if (!std::exchange(fault_, "").empty()) origin_ += clock - failed_at_;
}

bool Journal::failed(const std::string& fault, double clock) {
  saving_.reset();
  const bool is_new = std::exchange(fault_, fault).empty();
  if (is_new) failed_at_ = clock;
  return is_new;
}

}  // namespace hone
