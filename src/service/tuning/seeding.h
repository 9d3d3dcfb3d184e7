#pragma once

#include "search/space/space.h"
#include "service/tuning/ranking.h"

namespace hone {

/// Transfers schedules within a job: a task tries the best decisions of the tasks that resemble it.
class Seeding {
 public:
  explicit Seeding(const std::vector<Task>& tasks);

  /// Decisions for the task to try, if a relative has a best so far that it has not seen, and it has had enough
  /// trials of its own since the last. `best_of` gives null for a task with none.
  std::optional<Trace> next(int task, i64 trials, const std::function<const TimedCandidate*(int)>& best_of);

 private:
  struct Relative {
    int task = 0;
    int shift = 0;  ///< Added to its tensor ids, it aligns its last stages with the borrower's.
    u64 lent = 0;
  };
  struct Borrower {
    std::vector<Relative> relatives;  ///< The one whose turn it is comes first.
    i64 seeds = 0;
  };

  std::vector<Borrower> borrowers_;
};

}  // namespace hone
