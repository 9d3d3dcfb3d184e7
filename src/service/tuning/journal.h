#pragma once

#include "service/control/job.h"
#include "service/store/record.h"

namespace hone {

/// What a job has stored, and what it has yet to. Only a stored status is ever shown, so a trial that was reported
/// cannot be lost. While the store fails, the job counts as paused and its time stands still. `clock` is in
/// seconds.
class Journal {
 public:
  Journal(JobStatus stored, double clock) : stored_(std::move(stored)), origin_(clock - stored_.seconds) {}

  double running_seconds(double clock) const { return (fault_.empty() ? clock : failed_at_) - origin_; }
  /// False while more trials would only pile up in memory.
  bool has_room() const;
  JobStatus shown(double clock) const;

  void add(std::vector<Record> records);
  bool is_saving() const { return saving_.has_value(); }
  bool is_due(double clock) const;
  /// Gives the records to store together with `status`. One of the two calls below ends the save.
  const std::vector<Record>& begin_save(const JobStatus& status, double clock);
  void saved(double clock);
  /// Says whether the store worked until now.
  bool failed(const std::string& fault, double clock);

 private:
  JobStatus stored_;
  double origin_;
  std::vector<Record> unsaved_;
  std::optional<JobStatus> saving_;
  size_t saving_records_ = 0;
  double last_save_ = -1e9;
  std::string fault_;
  double failed_at_ = 0;
};

}  // namespace hone
