#pragma once

#include "search/cost/experience.h"
#include "service/store/store.h"
#include "service/tuning/job_plan.h"

namespace hone {

/// Whether a job's cost model can use the timings of other kernels.
bool learns_from_other_kernels(const JobPlan& plan);

/// Trains `experience` on the records of `Store::recent`, which were timed on the machine of `target`.
void recall(const RecordPage& recent, const Target& target, Experience& experience);

}  // namespace hone
