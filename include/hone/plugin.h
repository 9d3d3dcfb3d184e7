#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

/// Your own parts of Hone's search, for `--plugin FILE.so`. The manual's page on extending Hone says what each
/// does.
///
///     HONE_PLUGINS(registry) { registry.add(MyMutator()); }
namespace hone::plugin {

using Rng = std::mt19937_64;

struct Decision {
  std::string kind;
  int tensor = 0;
  int slot = 0;
  std::int64_t value = 0;
  std::vector<std::int64_t> options = {};  ///< Empty if any number will do, or if they are unknown.
};

struct Step {
  std::string kind;
  int tensor = 0;
  std::vector<std::int64_t> args = {};
};

/// The steps are the program. The decisions are what led the rules to them.
struct Trace {
  std::vector<Decision> decisions = {};
  std::vector<Step> steps = {};

  /// For a schedule rule: one of the options, which children inherit and the search mutates.
  std::int64_t choose(int tensor, int slot, const std::vector<std::int64_t>& options, Rng& rng) {
    for (const Decision& known : decisions) {
      for (const std::int64_t option : options) {
        if (known.kind == "custom" && known.tensor == tensor && known.slot == slot && known.value == option)
          return option;
      }
    }
    std::erase_if(decisions, [&](const Decision& known) {
      return known.kind == "custom" && known.tensor == tensor && known.slot == slot;
    });
    const std::int64_t drawn = options.at(std::uniform_int_distribution<std::size_t>(0, options.size() - 1)(rng));
    return decisions.emplace_back(Decision{"custom", tensor, slot, drawn, options}).value;
  }
};

struct Axis {
  std::string name;
  std::int64_t extent = 1;
  std::int64_t tile = 1;  ///< Its side of the register tile.
  bool reduce = false;
};

struct Loop {
  int axis = 0;
  std::int64_t extent = 1;
  std::int64_t step = 1;
  bool parallel = false;
};

/// Loops, outermost first, around one register tile.
struct Nest {
  std::string name;
  int tensor = 0;
  bool is_copy = false;
  double runs = 1;
  int vector_axis = -1;
  int lanes = 1;
  std::vector<Axis> axes = {};
  std::vector<Loop> loops = {};
};

/// Rows of one width.
struct Features {
  int width = 0;
  std::vector<float> values = {};
};

struct FeatureOptions {
  int buffers_per_store = 5;
  int intensity_samples = 10;
  int cache_line_bytes = 64;
  bool workload_features = false;
};

struct Argument {
  std::string name;
  std::string role;  ///< input, weight or output.
  std::string type;
  std::vector<std::int64_t> shape = {};
  std::int64_t nbytes = 0;
};

struct Target {
  std::string device;  ///< cpu or cuda.
  std::string triple;
  std::string processor;
  std::string instruction_set;
  int threads = 1;
  int vector_bytes = 0;
  int vector_registers = 0;
  std::vector<std::int64_t> cache_bytes = {};
};

/// One kernel on one target. Its functions ask the daemon, so they work only while a plug-in is being called, and
/// not in `initialize`. They throw std::runtime_error.
class Task {
 public:
  virtual ~Task() = default;

  std::string name;
  std::string text;
  std::map<std::string, std::int64_t> sizes;
  double flop = 0;
  std::vector<std::string> tensors;
  std::vector<Argument> arguments;
  Target target;
  std::map<std::string, std::string> params;

  /// The rules follow the decisions of `following` where those apply.
  virtual std::vector<Trace> sample(int count, Rng& rng, const Trace& following = {}) const = 0;
  /// A child of each, unless the mutator declines. With no name, it is drawn from the target's set.
  virtual std::vector<std::optional<Trace>> mutate(const std::vector<Trace>& traces, Rng& rng,
                                                   const std::string& mutator = "") const = 0;
  virtual std::vector<std::vector<Nest>> loops(const std::vector<Trace>& traces) const = 0;
  virtual std::vector<Features> features(const std::vector<Trace>& traces,
                                         const FeatureOptions& options = {}) const = 0;
  virtual std::vector<double> predict(const std::vector<Trace>& traces) const = 0;
  /// As trace, loops, c, llvm, cuda or asm; or as object, which is what Hone's own builder makes.
  virtual std::string source(const Trace& trace, const std::string& form) const = 0;
};

struct Candidate {
  Trace trace;
  Features features;
  double estimated_cycles = 0;
};

struct Trial {
  Trace trace;
  std::string outcome;
  double seconds = 0;
  std::string message = {};
};

struct Artifact {
  std::string object;
  /// From a builder, nothing stands for what the schedule needs.
  std::optional<std::int64_t> plan_bytes = {};
  std::optional<std::int64_t> workspace_bytes = {};
};

struct Timing {
  std::vector<double> seconds;
  std::vector<std::string> outputs = {};  ///< The bytes of each. Without them the time is unchecked.
};

/// From a builder or a runner, this fails one trial. Any other exception fails the job.
class [[gnu::visibility("default")]] TrialError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Each kernel of a job gets its own copy of a plug-in.
class Plugin {
 public:
  virtual ~Plugin() = default;
  virtual std::string name() const = 0;
  /// The task outlives the plug-in.
  virtual void initialize(const Task& /*task*/) {}
};

class Mutator : public Plugin {
 public:
  virtual double probability() const { return 0.2; }
  virtual std::optional<Trace> apply(const Task& task, Trace trace, Rng& rng) = 0;
};

class ScheduleRule : public Plugin {
 public:
  /// Nothing leaves the candidate as it is.
  virtual std::optional<Trace> apply(const Task& task, Trace trace, Rng& rng) = 0;
};

class Postprocessor : public Plugin {
 public:
  /// Whether to keep the candidate, or one to take its place.
  virtual std::variant<bool, Trace> apply(const Task& task, Trace trace) = 0;
};

class FeatureExtractor : public Plugin {
 public:
  virtual std::vector<Features> extract(const Task& task, const std::vector<Trace>& traces) = 0;
};

class CostModel : public Plugin {
 public:
  /// Minus the log of each one's time, plus any constant.
  virtual std::vector<double> predict(const Task& task, const std::vector<Candidate>& candidates) = 0;
  virtual void update(const Task& /*task*/, const std::vector<Candidate>& /*candidates*/,
                      const std::vector<double>& /*seconds*/) {}
};

class SearchPolicy : public Plugin {
 public:
  /// None means that it has run out.
  virtual std::vector<Trace> propose(const Task& task, int count, Rng& rng) = 0;
  virtual void observe(const Task& /*task*/, const std::vector<Trial>& /*trials*/) {}
};

class SearchCallback : public Plugin {
 public:
  /// Schedules to try first.
  virtual std::vector<Trace> before_search(const Task& task) = 0;
};

class MeasureCallback : public Plugin {
 public:
  /// True ends the task's search.
  virtual bool after_trials(const Task& task, const std::vector<Trial>& trials) = 0;
};

/// A builder or runner gets a whole batch before any future is awaited. To answer at once, return `ready(...)`.
template <class T>
std::future<T> ready(T value) {
  std::promise<T> promise;
  promise.set_value(std::move(value));
  return promise.get_future();
}

class Builder : public Plugin {
 public:
  virtual std::future<Artifact> build(const Task& task, const Trace& trace) = 0;
};

class Runner : public Plugin {
 public:
  /// Whether it times on the daemon's own cores, which are then kept free.
  virtual bool local() const { return false; }
  /// `inputs` gives the bytes of each input and weight, on which outputs are checked.
  using Inputs = std::function<const std::vector<std::string>&()>;
  virtual std::future<Timing> run(const Task& task, const Artifact& artifact, const Inputs& inputs) = 0;
};

class Registry {
 public:
  using Cloner = std::function<std::unique_ptr<Plugin>()>;

  template <class Own>
  void add(Own original) {
    cloners.emplace_back([original = std::move(original)] { return std::make_unique<Own>(original); });
  }

  std::vector<Cloner> cloners;
};

}  // namespace hone::plugin

/// Begins the function that adds a library's plug-ins. The number is that of the layout of these classes.
#define HONE_PLUGINS(registry) \
  extern "C" [[gnu::visibility("default")]] void hone_plugins_1(::hone::plugin::Registry&(registry))
