#pragma once

#include "actors/job_table.h"

namespace hone::actors {

class Node;

/// The state of the whole daemon at one moment.
struct Overview {
  JobTable::Totals jobs;
  Offer own;
  PoolStatus builders;
  PoolStatus runners;
};

Overview overview_of(Node& node);

// As the control protocol has them.
Json daemon_status(const Overview& overview);
Json workers_of(const Overview& overview);

}  // namespace hone::actors
