#pragma once

#include "control/job.h"

namespace hone::cli {

/// Such as "1.42 ms".
std::string duration_text(double seconds);
std::string summary_of(const JobStatus& status, bool verbose);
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
  bool quiet_;
  bool terminal_;
  bool drawn_ = false;
  double next_line_seconds_ = 1;
};

}  // namespace hone::cli
