#pragma once

#include <variant>

#include "service/dispatch/offer.h"
#include "service/tuning/range_finals.h"
#include "service/tuning/session.h"

namespace hone {

/// Chooses the winner of each task once the search has stopped, and then has a model checked as a whole.
///
/// A trial's time is noisy, so the few best candidates (the finalists) are checked again and timed side by side
/// (the finals). The fastest there is the winner. This class says what to do next, and takes the results.
class Finals {
 public:
  Finals(Session& session, std::vector<Offer> own_devices);

  /// Finalists that were timed as slices, or at an anchor, have to be built whole.
  struct Build {
    int task = 0;
    u64 number = 0;  ///< What `record_whole` knows it by.
    BuildRequest request;
    bool is_for_a_range = false;  ///< Only Hone's own builders can make that.
  };
  using Builds = std::vector<Build>;
  struct Run {
    int task = 0;
    RunRequest request;
  };
  /// Nothing is left once every task has a winner, or has no candidate that could be one.
  std::variant<std::monostate, Builds, Run> next(double now);
  /// Both give the records whose verdict has changed.
  std::vector<Record> record_whole(int task, u64 number, const BuildResult& built);
  std::vector<Record> record_run(int task, const RunResult& result, double now);

  /// Empty unless the job is a model with a winner for every task. Where this machine cannot run it, the request
  /// only reads the file again, which still shows whether that has changed.
  std::optional<ModelRequest> model_request(double now);
  void record_check(const ModelReply& reply);

  /// Why a task has no winner, or empty if all have one.
  std::string failure() const;

 private:
  struct TaskFinals {
    size_t width = 0;  ///< The most finalists that may take part.
    std::vector<TimedCandidate> finalists;
    std::optional<Trace> winner;
  };

  std::variant<std::monostate, Builds, Run> next_for_ranges(double now);
  RangeFinals* range_of(int task);
  double budget_seconds(int task, double now) const;
  std::vector<TimedCandidate> choose_finalists(int task, double now) const;
  double confirmed_seconds(int task, const Record& winner) const;

  Session& session_;
  std::vector<Offer> own_devices_;
  std::vector<TaskFinals> tasks_;
  std::vector<RangeFinals> ranges_;
};

}  // namespace hone
