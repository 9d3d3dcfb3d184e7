#pragma once

#include "service/control/job.h"
#include "service/store/record.h"

namespace hone {

/// One self-contained page about a job, from what is stored of it.
class Report {
 public:
  Report(JobSpec spec, JobStatus status) : spec_(std::move(spec)), status_(std::move(status)) {}

  /// Takes the job's trials in their order.
  void add(Record record);
  std::string html() const;

 private:
  std::string summary() const;
  std::string task_table() const;
  std::string task_section(int task) const;
  std::string table_data() const;

  JobSpec spec_;
  JobStatus status_;
  std::vector<Record> trials_;             ///< Without their traces, which are most of their size.
  std::map<std::string, Record> winners_;  ///< By kernel.
};

}  // namespace hone
