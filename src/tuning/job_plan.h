#pragma once

#include "control/job.h"
#include "space/space.h"
#include "store/record.h"

namespace hone {

/// A job's request, checked and made concrete for this machine.
struct JobPlan {
  JobSpec spec;
  std::vector<Task> tasks;  ///< One for each source.

  RecordKey key_of(int task) const;
};

/// The LLVM name in a target such as `cpu:znver3`, or empty for `cpu`. Throws InputError.
std::string processor_named_by(const std::string& target);

/// Throws InputError.
JobPlan make_plan(JobSpec spec, const Processor& processor, const Host& host);

/// The further checks for a job that is to run here. Throws InputError, or std::runtime_error if there is no
/// device.
void check_runnable(const JobPlan& plan, const Processor& host_processor);

JobStatus initial_status(i64 id, const JobPlan& plan);

}  // namespace hone
