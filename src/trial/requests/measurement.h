#pragma once

#include <array>
#include <string>
#include <vector>

#include "kernel/source.h"
#include "schedule/trace.h"
#include "search/policy/outcome.h"
#include "target/machine.h"

/// What builders and runners are asked, and what they answer. A failure is a value.
namespace hone {

/// What a library is to hold for one target.
struct TargetSchedules {
  Target target;
  std::map<std::string, Trace> schedules;  ///< By the kernel's key. A model's task with none gets the safe one.
};

/// A library to be made.
struct LibraryOrder {
  std::string name;
  std::vector<TargetSchedules> targets;  ///< In the order in which it tries them.
};

struct BuildRequest {
  enum class Output : std::uint8_t {
    candidate,
    baseline,  ///< The unscheduled kernel, or a slice of it if it is large.
    assembly,
    llvm_ir,
    library,
    processor,  ///< Only describe `target.processor.name`.
    cuda_source,
    gpus,  ///< Only say what the node has for CUDA.
  };
  i64 owner = 0;  ///< Requests of one owner can be dropped together.
  Output output = Output::candidate;
  Source source;
  Trace trace;
  Target target;
  bool estimated = false;            ///< Whether the artifact is to have an estimate of its time.
  double longest_whole_seconds = 0;  ///< A candidate that should take longer is built as a slice. 0 is no limit.
  /// If it has a name, the artifact is for this processor, since none here has the target's instructions. The
  /// estimate is still for the target.
  Processor stand_in = {};
  LibraryOrder library = {};  ///< For that output, in place of `trace` and `target`.
};

struct Artifact {
  u64 program = 0;
  std::string object;
  i64 prepacked_bytes = 0;
  i64 workspace_bytes = 0;
  double fraction = 1;  ///< Of the kernel's work that it does.
  i64 spill_bytes = 0;  ///< Of registers, by a GPU's compiler.
  double estimated_seconds = 0;
  u64 weights_layout = 0;  ///< See `LoopTree`.

  /// A slice does only a part of a long call, to estimate its time. Its outputs mean nothing.
  bool is_slice() const { return fraction < 1; }
};

struct CudaSupport {
  std::vector<Machine> gpus;
  std::string without_gpus = "CUDA is turned off";      ///< Why it has none, if so.
  std::string without_compiler = "CUDA is turned off";  ///< Likewise.
};

struct BuildResult {
  Outcome outcome = Outcome::ok;
  std::string message;
  bool input_at_fault = false;
  Artifact artifact;
  std::map<std::string, std::string> files;  ///< By name, for outputs other than an artifact.
  Processor processor;
  double seconds = 0;
  std::string node;
  CudaSupport cuda;
};

struct RunRequest {
  enum class Purpose : std::uint8_t {
    baseline,  ///< Time the artifact, unchecked.
    trial,     ///< Check and time the first artifact. A second is the best so far, to time beside it.
    finals,    ///< Check them all on real values, and time them in turns.
    /// Check them all at each of `sizes`, and if there is a budget, time them there. They have run-time sizes.
    survey,
  };
  i64 owner = 0;
  Purpose purpose = Purpose::trial;
  Source source;  ///< Describes the arguments, and is the reference.
  int threads = 1;
  bool cold_cache = false;
  std::vector<Artifact> artifacts;
  double best_so_far_seconds = 0;  ///< What the best so far is known to take, or 0.
  double deadline_seconds = 10;    ///< For one call.
  double budget_seconds = 0;       ///< For the finals.
  Need need;
  int gpu = -1;  ///< Which of the node's, or else its CPU.
  /// Only check the artifacts, which are for `processor`, and answer with their estimates.
  bool estimated = false;
  Processor processor = {};
  bool cold_weights = false;
  /// Some finalist has never been checked, so the finals use the trials' inputs, which reveal most faults.
  bool first_check = false;
  bool extremes = false;  ///< The finals or the survey end with a round of extreme values.
  std::vector<SizeValues> sizes = {};
  double check_effort = 1;  ///< The share of its usual work that the reference may do, for a task with little time.
};

struct Measurement {
  Outcome outcome = Outcome::ok;
  std::string message;
  double seconds = 0;         ///< In the finals the lower quartile of its turns' medians, and otherwise the least.
  std::vector<double> times;  ///< From a survey, one for each of its sizes.
  double best_so_far_seconds = 0;  ///< What the best so far took at about the same moment, if it was timed.
  double best_so_far_median = 0;   ///< Its median, if it had turns in this very run.
  bool checked = true;      ///< False for a slice, if a plug-in returned no outputs, or if nothing here can run it.
  int turns = 0;            ///< Batches of calls that were timed.
  int disturbed_turns = 0;  ///< In which other programs took its cores.

  bool is_disturbed() const { return turns > 0 && disturbed_turns == turns; }
};

struct RunResult {
  /// One for each finalist, and otherwise just one. Also just one if the runner died.
  std::vector<Measurement> measurements;
  std::string device;
  double seconds = 0;
  std::string node;
  bool spoils_runner = false;  ///< Its process has to be replaced.
};

/// The runner enforces each call's deadline itself. This one covers computing the reference, and a hung runner.
inline double timeout_for(const RunRequest& request) {
  return 600 + request.budget_seconds + 20 * request.deadline_seconds;
}

}  // namespace hone
