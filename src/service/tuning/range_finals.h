#pragma once

#include "service/tuning/session.h"

namespace hone {

/// The finals of a kernel with run-time sizes.
///
/// The best few schedules of each anchor, the leaders, are built for the whole range and timed at many sizes. Those
/// that pay become the regimes. Each of them is checked with every kind of tail, and the code that chooses among
/// them at both ends and around each threshold.
class RangeFinals {
 public:
  /// `tasks` are those of its anchors.
  RangeFinals(Session& session, std::vector<int> tasks) : session_(session), tasks_(std::move(tasks)) {}

  int first_task() const { return tasks_[0]; }
  const Kernel& kernel() const { return *session_.plan().tasks[first_task()].kernel.ranged; }

  /// Chooses the leaders, the first time that it is called.
  void start(double budget_seconds);
  /// What has to be built before it can go on, by numbers of its own.
  std::map<u64, BuildRequest> builds() const;
  std::optional<RunRequest> run() const;
  void record_build(u64 number, const BuildResult& built);
  /// Gives the winner's record, once there is one.
  std::optional<Record> record_run(const RunResult& result);
  /// A plug-in's device cannot be asked to run other sizes, so with one, the winner is known once it is built.
  std::optional<Record> take_unchecked_winner();

  const std::optional<Trace>& winner() const { return winner_; }
  const std::string& last_failure() const { return last_failure_; }

 private:
  enum class Stage : std::uint8_t { waiting, timing, tails, edges, done };
  struct Leader {
    Trace regime;
    int task = 0;
    std::optional<Artifact> artifact = {};
    std::vector<double> seconds = {};  ///< At each of `points_`.
    bool has_sound_tails = false;
  };
  static constexpr u64 whole_number = ~u64{0};

  bool can_time() const { return session_.plan().spec.runner.empty() && !session_.plan().spec.estimated; }
  /// Those for which the present stage has yet to be run.
  std::vector<int> entrants() const;
  void drop_failed(const std::vector<int>& numbers, const std::vector<Measurement>& measurements);
  void advance();
  void choose();
  Record declare_winner(bool is_checked);

  Session& session_;
  std::vector<int> tasks_;
  Stage stage_ = Stage::waiting;
  double budget_seconds_ = 0;
  std::vector<Leader> leaders_;
  std::vector<SizeValues> points_;
  std::vector<int> choices_;  ///< The leader for each point.
  Trace whole_;               ///< The regimes that those make,
  std::optional<Artifact> whole_artifact_;
  bool runs_alone_ = false;  ///< One of several has crashed the runner, so now each has a run of its own.
  std::optional<Trace> winner_;
  std::string last_failure_;
};

}  // namespace hone
