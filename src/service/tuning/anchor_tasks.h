#pragma once

#include "service/tuning/job_plan.h"

namespace hone {

/// The plan that is searched: in the place of each kernel with run-time sizes, it has a task for each of that one's
/// anchors. Throws InputError.
JobPlan with_anchor_tasks(JobPlan plan);

/// For each kernel with run-time sizes, its tasks in such a plan.
std::vector<std::vector<int>> tasks_by_range(const JobPlan& plan);

/// The anchors at which a model is checked. It is timed at the last, which is the middle one of all.
std::vector<SizeValues> anchors_to_check(const JobPlan& plan);

}  // namespace hone
