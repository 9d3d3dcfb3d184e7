#pragma once

#include <mutex>
#include <set>

#include "support/arithmetic.h"

namespace hone {

/// The programs that running jobs have taken on for one record key. Jobs that tune the same kernel share one, so
/// that they do not repeat each other's trials.
class Claims {
 public:
  bool take(u64 program) {
    const std::scoped_lock lock(mutex_);
    return programs_.insert(program).second;
  }

 private:
  std::mutex mutex_;
  std::set<u64> programs_;
};

}  // namespace hone
