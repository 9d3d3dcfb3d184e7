#pragma once

#include "actors/node.h"
#include "service/store/winners.h"

/// Finds the schedules that an export is made of.
namespace hone::actors {

/// From the database. `plan` has one kernel, or a model's tasks. If it `may_be_partial`, a model's task may have
/// none.
TargetWinners stored_winners(Node& node, const JobPlan& plan, bool may_be_partial,
                             std::vector<std::string>& warnings);

/// Those of `given` that are for the plan's tasks. Throws InputError if there are none.
TargetWinners matching_winners(const JobPlan& plan, TargetWinners given, std::vector<std::string>& warnings);

}  // namespace hone::actors
