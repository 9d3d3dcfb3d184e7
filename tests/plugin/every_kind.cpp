// One plug-in of each kind, for tests/python. With POLICY defined, it has a search policy, which leaves mutators
// idle.
#include <hone/plugin.h>

#include <cstring>

namespace {

using namespace hone::plugin;

constexpr int result = 2;

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

Trace marked(std::int64_t rows) { return {{}, {{"tile", result, {0, rows, 1}}, {"tile", result, {2, 37, 1}}}}; }

#ifdef POLICY
struct Counting : SearchPolicy {
  std::string name() const override { return "policy"; }
  std::vector<Trace> propose(const Task& task, int /*count*/, Rng& rng) override {
    require(observed > 0 && task.predict(task.sample(3, rng)).size() == 3, "it was told nothing");
    return {marked(2), marked(3)};
  }
  void observe(const Task& /*task*/, const std::vector<Trial>& trials) override { observed += trials.size(); }
  size_t observed = 0;
};
#else
struct Delegating : Mutator {
  std::string name() const override { return "mutator"; }
  void initialize(const Task& task) override {
    fault = task.params.contains("fault") ? task.params.at("fault") : "";
  }
  std::optional<Trace> apply(const Task& task, Trace trace, Rng& rng) override {
    require(fault != "throw", "planted");
    if (fault == "abort") std::abort();
    return task.mutate({std::move(trace)}, rng).at(0);
  }
  std::string fault;
};

struct Choosing : ScheduleRule {
  std::string name() const override { return "rule"; }
  std::optional<Trace> apply(const Task& /*task*/, Trace trace, Rng& rng) override {
    trace.choose(0, 77, {5, 6}, rng);
    return trace;
  }
};

struct Serial : Postprocessor {
  std::string name() const override { return "postprocessor"; }
  std::variant<bool, Trace> apply(const Task& /*task*/, Trace trace) override {
    std::erase_if(trace.steps, [](const Step& step) { return step.kind == "parallel"; });
    return trace;
  }
};

struct RowsOfTile : FeatureExtractor {
  std::string name() const override { return "extractor"; }
  std::vector<Features> extract(const Task& task, const std::vector<Trace>& traces) override {
    require(task.features({traces[0]}).at(0).width > 100, "the per-store features are missing");
    std::vector<Features> all;
    for (const std::vector<Nest>& nests : task.loops(traces)) {
      for (const Nest& nest : nests) {
        if (!nest.is_copy) all.push_back({1, {static_cast<float>(nest.axes[0].tile)}});
      }
    }
    return all;
  }
};

struct ThreeRows : CostModel {
  std::string name() const override { return "model"; }
  std::vector<double> predict(const Task& /*task*/, const std::vector<Candidate>& candidates) override {
    std::vector<double> scores;
    scores.reserve(candidates.size());
    for (const Candidate& each : candidates) scores.push_back(each.features.values.at(0) == 3 ? 9 : 0);
    return scores;
  }
};

struct Opening : SearchCallback {
  std::string name() const override { return "opening"; }
  std::vector<Trace> before_search(const Task& /*task*/) override { return {marked(9)}; }
};

struct Enough : MeasureCallback {
  std::string name() const override { return "enough"; }
  bool after_trials(const Task& /*task*/, const std::vector<Trial>& trials) override {
    return (seen += trials.size()) >= 8;
  }
  size_t seen = 0;
};

struct Flaky : Builder {
  std::string name() const override { return "builder"; }
  std::future<Artifact> build(const Task& task, const Trace& trace) override {
    if (++built == 2) throw TrialError("no licence");
    return std::async([&] { return Artifact{task.source(trace, "object")}; });
  }
  int built = 0;
};

/// For a kernel of two inputs whose product is its output.
struct Multiplying : Runner {
  std::string name() const override { return "runner"; }
  std::future<Timing> run(const Task& task, const Artifact& /*artifact*/, const Inputs& inputs) override {
    const auto element = [&](int input, std::int64_t row, std::int64_t column) {
      float value = 0;
      std::memcpy(&value, &inputs()[input][4 * (row * task.arguments[input].shape[1] + column)], sizeof value);
      return value;
    };
    std::string output;
    for (std::int64_t at = 0, columns = task.arguments[1].shape[1]; 4 * at < task.arguments[result].nbytes; ++at) {
      float sum = 0;
      for (std::int64_t k = 0; k < task.arguments[1].shape[0]; ++k)
        sum += element(0, at / columns, k) * element(1, k, at % columns);
      output.append(reinterpret_cast<const char*>(&sum), sizeof sum);
    }
    return ready(Timing{{0.5}, {output}});
  }
};
#endif

}  // namespace

HONE_PLUGINS(registry) {
#ifdef POLICY
  registry.add(Counting());
#else
  [&](auto... plugins) { (registry.add(std::move(plugins)), ...); }(
      Delegating(), Choosing(), Serial(), RowsOfTile(), ThreeRows(), Opening(), Enough(), Flaky(), Multiplying());
#endif
}
