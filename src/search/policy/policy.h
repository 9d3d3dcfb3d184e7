#pragma once

#include <deque>
#include <unordered_set>

#include "search/cost/cost_model.h"
#include "search/policy/extensions.h"
#include "search/policy/outcome.h"

namespace hone {

struct Observation {
  Trace trace;
  Outcome outcome = Outcome::ok;
  double seconds = 0;
  std::string message;
  bool is_trial = true;  ///< False for a candidate that was rejected without being run.
};

/// Decides what to measure next for one task. It never proposes a program twice.
class SearchPolicy {
 public:
  SearchPolicy(const Task& task, u64 seed) : task_(task), space_(task), rng_(seed) {}
  virtual ~SearchPolicy() = default;

  /// One more round. Fewer than `count` means that the space has run out.
  std::vector<Candidate> ask(int count);
  /// Takes results in any order, also of programs that it did not propose. Gives how many fit the task.
  int tell(const std::vector<Observation>& observations);
  void rule_out(u64 program) { taken_.insert(program); }
  /// Has a schedule proposed ahead of the policy's own choices.
  void suggest(const Trace& trace);
  /// Likewise for the decisions of a schedule of another size of the kernel.
  void adapt(const Trace& trace);
  /// From 1, the default, down to 0: how much of its usual work a policy puts into choosing each candidate.
  void set_effort(double effort) { effort_ = effort; }
  /// Likewise for what it does once, before its first choice.
  void set_first_effort(double effort) { first_effort_ = effort; }
  /// They must outlive the policy.
  void extend(Extensions& extensions) { extensions_ = &extensions; }

  const Task& task() const { return task_; }
  const Space& space() const { return space_; }

 protected:
  /// Adds candidates for which `claim` said yes, until `round` holds `count`.
  virtual void propose(std::vector<Candidate>& round, int count) = 0;
  /// Only results with a time come here.
  virtual void learn(std::vector<std::pair<Candidate, double>>&& /*timed*/) {}

  bool is_new(const Candidate& candidate) const { return !taken_.contains(candidate.hash); }
  bool claim(const Candidate& candidate) { return taken_.insert(candidate.hash).second; }

  /// Passes a freshly sampled candidate through the plug-ins' rules and postprocessors.
  std::optional<Candidate> refined(std::optional<Candidate> sampled);
  Extensions& extensions() { return extensions_ ? *extensions_ : no_extensions_; }

  /// After this many draws in a row give nothing new, the space counts as exhausted.
  static constexpr int most_misses = 400;

  const Task& task_;
  Space space_;
  Rng rng_;
  double effort_ = 1;
  double first_effort_ = 1;

 private:
  std::unordered_set<u64> taken_;
  std::deque<Candidate> suggested_;
  Extensions* extensions_ = nullptr;
  Extensions no_extensions_;
};

inline constexpr std::array<std::string_view, 4> strategy_names{"evolutionary", "screening", "replay-trace",
                                                                "random"};

/// The task and the model must outlive the policy. Throws InputError for an unknown name.
std::unique_ptr<SearchPolicy> make_policy(std::string_view name, const Task& task, CostModel& model, u64 seed);
/// If it does not mutate, its population has only the best of its fresh draws.
std::unique_ptr<SearchPolicy> make_evolutionary_policy(const Task& task, CostModel& model, u64 seed,
                                                       bool mutates = true);

}  // namespace hone
