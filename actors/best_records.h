#pragma once

#include "actors/node.h"

/// Finds what the database knows of a plan with one task.
namespace hone::actors {

/// Those that worked, best first.
std::vector<Record> records_of(Node& node, const JobPlan& plan);
/// A named processor may have been tuned on a worker that is not here just now. The plan then follows its records.
void find_machine(Node& node, JobPlan& plan);
/// Runs a job of so many trials, and waits for it. False if there is no device for it.
bool retune_briefly(Node& node, JobPlan plan, i64 trials);

/// For a plan that has found its machine. Throws std::runtime_error if it was never tuned.
Record best_record(Node& node, const JobPlan& plan);

}  // namespace hone::actors
