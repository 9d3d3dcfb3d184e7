#pragma once

#include "service/control/job.h"

namespace hone::cli {

std::string summary_of(const JobStatus& status, bool verbose);
/// These take the daemon's replies to the commands of the same names.
std::string jobs_table(const Json& jobs);
std::string daemon_summary(const Json& reply, const std::string& state_folder);
std::string workers_table(const Json& workers);
std::string targets_table(const Json& targets);
/// A record, as `hone trials` lists it.
std::string trial_line(i64 number, const Json& record);

/// On stderr: a bar that is redrawn on a terminal, and otherwise a line now and then.
class Progress {
 public:
  explicit Progress(bool quiet);
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void update(const JobStatus& status);
  /// Takes the bar away, so that a line can be printed.
  void clear();

 private:
  std::string back_to_start() const;

  bool quiet_;
  bool terminal_;
  size_t drawn_lines_ = 0;
  double next_line_seconds_ = 1;
};

}  // namespace hone::cli
