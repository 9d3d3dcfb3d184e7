#pragma once

#include <cmath>

#include "search/space/space.h"
#include "service/control/job.h"
#include "service/store/record.h"

namespace hone {

/// A job's request, checked and made concrete for one kind of machine.
struct JobPlan {
  /// Below this, the fewest samples that a check takes cost more than the rest.
  static constexpr double least_thoroughness = 0.02;

  JobSpec spec;
  std::vector<Task> tasks;  ///< One for each source.
  Need need;
  /// For estimates of a processor that nothing here can run or emulate: the one on which candidates are checked.
  Processor stand_in = {};

  RecordKey key_of(int task) const;
  /// Whether it is timed with its inputs out of cache.
  bool has_cold_inputs(int task) const;
  /// A plug-in that builds counts as another version of the code generator.
  int codegen() const;
  /// Whether Hone's own code generator and runner give its times.
  bool is_timed_by_hone() const { return spec.builder.empty() && spec.runner.empty() && !spec.estimated; }
  /// Candidates that should take longer for a call are ranked on slices. 0 if all are timed whole.
  double longest_whole_seconds() const;
  /// From 1 down, as each task has less time: the share of their usual work that its fixed costs get.
  double thoroughness() const;
  /// Likewise for the reference, which falls faster: with few trials, it would otherwise be most of their cost.
  double check_effort() const { return std::max(std::pow(thoroughness(), 1.5), least_thoroughness); }
  /// Likewise for the breeding that comes before a task's first trial.
  double first_choice_effort() const;
  /// 0 where Hone cannot say.
  double least_possible_seconds(int task) const;
  /// The same job with just one of its tasks.
  JobPlan only(int task) const;
  /// With 0 threads, the kernels get one for each core.
  void move_to(const Machine& machine, int threads);
};

inline bool is_cuda(const std::string& target) { return target == "cuda" || target.starts_with("cuda:"); }
inline bool can_emulate(const std::string& target) {
  return target.starts_with("aarch64:") || target.starts_with("hexagon:");
}
/// The name in a target such as `cpu:znver3` or `cuda:sm_90`, or empty if it has none. Throws InputError.
std::string processor_named_by(const std::string& target);

/// Throws InputError.
JobPlan make_plan(JobSpec spec, const Processor& processor, const Machine& machine);

/// The further checks for a job that is to run, on machines with at most so much memory. Throws InputError.
void check_runnable(const JobPlan& plan, i64 memory_bytes);

JobStatus initial_status(i64 id, const JobPlan& plan);

}  // namespace hone
