#pragma once

#include <optional>

#include "kernel/anchors.h"
#include "kernel/model_spec.h"
#include "kernel/source.h"
#include "service/control/job_state.h"
#include "support/json.h"
#include "support/ranges.h"

namespace hone {

/// A user's own parts of the search, and what their process is to be like.
struct PluginSpec {
  std::vector<std::string> files;    ///< Python files and shared libraries.
  std::vector<std::string> objects;  ///< Python's, pickled and in base64.
  std::map<std::string, std::string> params;
  std::string python = "python3";
  std::string folder = "/";
  std::map<std::string, std::string> environment;
  double timeout_seconds = 30;

  bool empty() const { return files.empty() && objects.empty(); }
  /// Takes this process's folder and environment.
  void run_as_here();
  /// The rest of an environment may hold secrets, so it is not to be stored.
  void keep_only_paths();
};

/// What the user asked for. It is sent and stored as JSON.
struct JobSpec {
  /// The budget that stands for `--time 0s`. Each task gets its first result whatever the budget, and here no more.
  static constexpr double least_seconds = 1e-3;

  std::vector<Source> sources;
  std::string target = "cpu";
  int threads = 0;  ///< 0 is one for each core.
  bool cold_cache = false;
  double seconds = 0;  ///< 0 is no limit.
  i64 trials = -1;     ///< -1 is no limit.
  u64 seed = 0;
  std::string strategy = "evolutionary";
  std::string cost_model = "xgboost";
  int priority = 0;
  PluginSpec plugins;
  /// The plug-ins that take the place of Hone's own, if any. The daemon finds them when the job is submitted.
  std::string builder;
  std::string runner;
  bool estimated = false;  ///< Its candidates are checked, but a static model stands in for their times.
  bool cold_weights = false;
  std::string task_scheduler = "gradient";
  std::vector<i64> call_counts;  ///< How often each kernel runs. Those past the end run once.
  std::optional<ModelSpec> model;
  std::vector<std::vector<std::string>> nodes;  ///< For each of a model's kernels, the ONNX nodes that it computes.
  std::string name;  ///< Of an export's functions and files, if it is not to be the file's.
  TypicalSizes typical = {};
  /// Once each kernel with run-time sizes has become a task for each anchor: what a second of each task counts for.
  std::vector<double> importance = {};
  bool when_free = false;  ///< It waits whenever other programs use the daemon's machine.

  bool has_no_search() const { return seconds == least_seconds; }

  /// Takes a source with no text and a model's name for that model. Throws InputError.
  void add(Source source);
  i64 calls_of(size_t kernel) const { return kernel < call_counts.size() ? call_counts[kernel] : 1; }
};

struct PluginStatus {
  std::string name;
  i64 calls = 0;
};

struct TaskStatus {
  std::string name;
  double flop = 0;
  i64 trials = 0;
  std::map<std::string, i64> failed{{"build", 0}, {"crash", 0}, {"timeout", 0}, {"wrong", 0}};
  i64 cut = 0;
  i64 preloaded = 0;
  std::map<std::string, i64> rejected;
  double baseline_seconds = 0;  ///< Both are 0, and null in JSON, until they are known.
  double best_seconds = 0;
  bool baseline_estimated = false;
  std::vector<std::pair<double, double>> history;
  i64 unchecked = 0;
  i64 bytes = 0;                   ///< Of its arguments.
  double bandwidth = 0;            ///< In bytes a second, at which the machine reads that much. 0 if unknown.
  i64 calls = 1;                   ///< How often it runs. Users know this as its weight.
  double tuning_seconds = 0;       ///< Of searching, building and running for it.
  i64 sliced = 0;                  ///< Trials that timed only a part of a long call.
  std::vector<std::string> nodes;  ///< As in `JobSpec`.
  double importance = 1;           ///< Likewise.

  double total_seconds() const { return static_cast<double>(calls) * importance * best_seconds; }
  /// Keeps the history falling, and ending at the best time, even when that is corrected upward.
  void set_best(double at_seconds, double best);
};

/// The winner of a kernel with run-time sizes, at one of the sizes at which it was timed.
struct RangePoint {
  SizeValues sizes;
  i64 work = 0;
  double flop = 0;
  double seconds = 0;
  int regime = 0;
};

struct RangeStatus {
  std::string name;
  std::vector<std::string> sizes;  ///< Their names.
  std::string work;                ///< The formula of those that chooses a regime,
  std::vector<i64> thresholds;     ///< and its value at the start of each regime after the first.
  std::vector<RangePoint> points;
};

struct ModelStatus {
  std::string name;
  bool cold_weights = false;
  /// From the check of the whole model. The times are 0 until then, and if it cannot run here.
  double seconds = 0;
  double untuned_seconds = 0;
  double difference = 0;  ///< The largest between their outputs, relative to an output's scale.
  ModelCheck check = ModelCheck::none;
  std::string digest;
  SizeValues timed_sizes = {};  ///< If it has run-time sizes.
};

/// In seconds.
using Spent = std::map<Activity, double>;

struct JobStatus {
  i64 job = 0;
  JobState state = JobState::queued;
  StopReason stop_reason = StopReason::none;
  std::string error;
  double seconds = 0;
  double time_budget = 0;
  i64 trial_budget = -1;
  std::vector<TaskStatus> tasks;
  Spent spent{{Activity::build, 0}, {Activity::run, 0}, {Activity::search, 0}};
  int priority = 0;
  std::string waiting;  ///< Why a job that has not ended is not running.
  /// Where it is timed. These are set when it first runs, and it stays with them.
  std::string processor;
  int cores = 0;
  int threads = 0;
  double peak_flops = 0;  ///< In f32, or 0 if unknown.
  std::vector<PluginStatus> plugins;
  std::string runner;
  bool estimated = false;
  std::optional<ModelStatus> model;
  std::vector<std::string> warnings;     ///< What casts doubt on its result, without failing it.
  std::vector<RangeStatus> ranges = {};  ///< For each kernel with run-time sizes that has its winner.

  bool ended() const {
    return state == JobState::finished || state == JobState::cancelled || state == JobState::failed;
  }
  /// Such as "finished (time)".
  std::string state_text() const;
  i64 trials() const { return sum_of<i64>(tasks, &TaskStatus::trials); }
  /// Each warning is kept once.
  void warn(std::string_view warning);
  /// The weighted sum of the tasks' best times, of those that have one.
  double tasks_seconds() const { return sum_of(tasks, &TaskStatus::total_seconds); }
  double share_of(const TaskStatus& task) const {
    return task.best_seconds == 0 ? 0 : task.total_seconds() / tasks_seconds();
  }
  /// Those with the largest share first.
  std::vector<const TaskStatus*> tasks_by_share() const;
};

// Fields that are absent keep their defaults, so documents of earlier versions stay readable.
void to_json(Json& json, const Spent& spent);
void from_json(const Json& json, Spent& spent);
void to_json(Json& json, const JobSpec& spec);
void from_json(const Json& json, JobSpec& spec);
void to_json(Json& json, const JobStatus& status);
void from_json(const Json& json, JobStatus& status);

}  // namespace hone
