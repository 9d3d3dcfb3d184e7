#pragma once

#include "actors/node.h"

/// Looks up the records for a JobPlan that has one task.
namespace hone::actors {

/// Those that worked, best first.
std::vector<Record> records_of(Node& node, const JobPlan& plan);
/// A named processor may have been tuned on a worker that is absent now. This takes the machine from the records.
/// If there are none but estimated ones, it takes those.
void find_machine(Node& node, JobPlan& plan);
/// Runs a job of so many trials, and waits for it. False if there is no device for it.
bool retune_briefly(Node& node, JobPlan plan, i64 trials);

/// Call `find_machine` first. Throws std::runtime_error if the kernel was never tuned.
Record best_record(Node& node, const JobPlan& plan);

}  // namespace hone::actors
