#include "service/plugin/search_plugins.h"

#include "service/plugin/documents.h"
#include "support/errors.h"

namespace hone {
namespace {

using Kind = Plugin::Kind;

/// A policy that repeats itself for so many rounds has run out.
constexpr int most_idle_rounds = 20;

void expect_count(const Json& answers, size_t count) {
  if (!answers.is_array() || answers.size() != count)
    throw input_error("it has {} item(s) for {} candidate(s)", answers.size(), count);
}

u64 next_seed(Rng& rng) { return rng.engine()(); }

}  // namespace

class SearchPlugins::Model : public CostModel {
 public:
  Model(SearchPlugins& owner, const Plugin& plugin) : owner_(owner), plugin_(plugin) {}

  std::vector<double> predict(const std::vector<Features>& candidates) override {
    std::vector<double> scores;
    if (candidates.empty()) return scores;
    Link::Message request;
    for (const Features& features : candidates) add(features, request);
    owner_.call(plugin_, "predict", std::move(request), 1, [&](Link::Message& answer) {
      expect_count(answer.body, candidates.size());
      for (const Json& score : answer.body) {
        if (!score.is_number()) throw InputError("a score is not a finite number");
        scores.push_back(score);
      }
    });
    return scores;
  }

  void update(std::vector<Sample> samples) override {
    Link::Message request;
    for (const Sample& sample : samples) {
      add(sample.features, request);
      request.body["seconds"].push_back(sample.seconds);
    }
    if (!samples.empty()) owner_.call(plugin_, "update", std::move(request), 1, [](Link::Message&) {});
  }

 private:
  static void add(const Features& features, Link::Message& request) {
    request.body["traces"].push_back(document_of(*features.trace));
    request.body["cycles"].push_back(features.prior_cycles);
    append_features(features, request.body["shapes"], request.blobs);
  }

  SearchPlugins& owner_;
  const Plugin& plugin_;
};

class SearchPlugins::Policy : public SearchPolicy {
 public:
  Policy(SearchPlugins& owner, const Plugin& plugin, u64 seed)
      : SearchPolicy(owner.task_, seed), owner_(owner), plugin_(plugin) {}

 private:
  void propose(std::vector<Candidate>& round, int count) override {
    for (int idle = 0; idle < most_idle_rounds; ++idle) {
      for (; !offered_.empty() && count_of(round) < count; offered_.pop_front()) {
        if (!claim(offered_.front())) continue;
        round.push_back(std::move(offered_.front()));
        idle = 0;
      }
      if (count_of(round) == count || !ask_for_more(count - count_of(round))) return;
    }
  }

  bool ask_for_more(int count) {
    std::vector<Candidate> valid;
    bool gave_any = false;
    owner_.call(plugin_, "propose", {{{"count", count}, {"seed", next_seed(rng_)}}}, 1, [&](Link::Message& answer) {
      gave_any = !answer.body.empty();
      for (const Json& trace : answer.body) {
        if (auto candidate = owner_.counted(plugin_, space_.replay(read_trace(trace))))
          valid.push_back(std::move(*candidate));
      }
    });
    owner_.postprocess(valid);
    std::ranges::move(valid, std::back_inserter(offered_));
    return gave_any;
  }

  void learn(std::vector<std::pair<Candidate, double>>&& timed) override {
    if (timed.empty()) return;
    std::vector<Candidate> candidates;
    Json trials = Json::array();
    for (auto& [candidate, seconds] : timed) {
      trials.push_back(document_of(Observation{candidate.trace, Outcome::ok, seconds}));
      candidates.push_back(std::move(candidate));
    }
    std::vector<Sample> samples;
    for (Features& features : owner_.features_of(candidates))
      samples.push_back({std::move(features), timed[samples.size()].second});
    owner_.model_->update(std::move(samples));
    owner_.call(plugin_, "observe", {{{"trials", trials}}}, 1, [](Link::Message&) {});
  }

  SearchPlugins& owner_;
  const Plugin& plugin_;
  std::deque<Candidate> offered_;
};

SearchPlugins::SearchPlugins(Plugins& plugins, int task, CostModel& model)
    : plugins_(plugins),
      number_(task),
      task_(plugins.plan().tasks[task]),
      space_(task_),
      services_(plugins, task),
      model_(&model) {
  if (const Plugin* plugin = plugins.the(Kind::cost_model)) {
    own_model_ = std::make_unique<Model>(*this, *plugin);
    model_ = own_model_.get();
  }
}

std::unique_ptr<SearchPolicy> SearchPlugins::make_policy(u64 seed) {
  const Plugin* plugin = plugins_.the(Kind::search_policy);
  std::unique_ptr<SearchPolicy> policy =
      plugin ? std::make_unique<Policy>(*this, *plugin, seed)
             : hone::make_policy(plugins_.plan().spec.strategy, task_, *model_, seed);
  policy->extend(*this);
  return policy;
}

void SearchPlugins::call(const Plugin& plugin, const std::string& method, Link::Message arguments, int items,
                         const std::function<void(Link::Message&)>& read) {
  // A cost model or feature extractor may not ask for a prediction, since that would recurse without end.
  const auto outer = std::exchange(services_.predict, nullptr);
  if (plugin.kind != Kind::cost_model && plugin.kind != Kind::feature_extractor)
    services_.predict = [this](const auto& candidates) { return model_->predict(features_of(candidates)); };
  plugins_.call(plugin, number_, method, std::move(arguments), items, services_.handler(), read);
  services_.predict = outer;
}

std::optional<Candidate> SearchPlugins::counted(const Plugin& plugin, std::optional<Candidate> candidate) {
  if (!candidate) ++rejections_[plugin.name];
  return candidate;
}

bool SearchPlugins::see_candidates() const {
  return std::ranges::any_of(std::array{Kind::mutator, Kind::schedule_rule, Kind::postprocessor,
                                        Kind::feature_extractor, Kind::cost_model},
                             [&](Kind kind) { return plugins_.the(kind) != nullptr; });
}

std::vector<Trace> SearchPlugins::before_search() {
  std::vector<Trace> traces;
  for (const Plugin* plugin : plugins_.of_kind(Kind::search_callback)) {
    call(*plugin, "before_search", {}, 1, [&](Link::Message& answer) {
      for (const Json& trace : answer.body) {
        if (auto candidate = counted(*plugin, space_.replay(read_trace(trace))))
          traces.push_back(std::move(candidate->trace));
      }
    });
  }
  return traces;
}

bool SearchPlugins::after_trials(const std::vector<Observation>& observations) {
  bool stop = false;
  for (const Plugin* plugin : plugins_.of_kind(Kind::measure_callback)) {
    Json trials = Json::array();
    for (const Observation& observation : observations) {
      if (observation.is_trial) trials.push_back(document_of(observation));
    }
    if (trials.empty()) break;
    call(*plugin, "after_trials", {{{"trials", trials}}}, 1,
         [&](Link::Message& answer) { stop = answer.body.get<bool>() || stop; });
  }
  return stop;
}

double SearchPlugins::mutator_share() const {
  return std::min(sum_of(plugins_.of_kind(Kind::mutator), &Plugin::probability), 1.0);
}

std::vector<Candidate> SearchPlugins::mutate(const std::vector<Trace>& parents, Rng& rng) {
  const std::vector<const Plugin*> mutators = plugins_.of_kind(Kind::mutator);
  const std::vector<double> odds = mapped(mutators, &Plugin::probability);
  std::map<int, std::vector<const Trace*>> batches;
  for (const Trace& parent : parents) batches[rng.weighted(odds)].push_back(&parent);

  std::vector<Candidate> sampled;
  std::vector<Candidate> edited;
  for (const auto& batch : batches) {
    const Plugin& plugin = *mutators[batch.first];
    const Json traces = mapped(batch.second, [](const Trace* parent) { return document_of(*parent); });
    const auto read = [&](Link::Message& answer) {
      expect_count(answer.body, batch.second.size());
      for (size_t at = 0; at < batch.second.size(); ++at) {
        if (answer.body[at].is_null()) continue;
        Trace child = read_trace(answer.body[at]);
        const bool has_own_steps = child.steps != batch.second[at]->steps;
        auto made =
            counted(plugin, has_own_steps ? space_.replay(std::move(child)) : space_.sample(rng, child.decisions));
        if (made) (has_own_steps ? edited : sampled).push_back(std::move(*made));
      }
    };
    call(plugin, "mutate", {{{"traces", traces}, {"seed", next_seed(rng)}}}, count_of(traces), read);
  }
  // The rules have already been applied to a trace whose steps were edited.
  apply_rules(sampled, rng);
  std::ranges::move(edited, std::back_inserter(sampled));
  return sampled;
}

void SearchPlugins::revise(const Plugin& plugin, const std::string& method, Json arguments,
                           std::vector<Candidate>& candidates) {
  if (candidates.empty()) return;
  for (const Candidate& candidate : candidates) arguments["traces"].push_back(document_of(candidate.trace));
  call(plugin, method, {std::move(arguments)}, count_of(candidates), [&](Link::Message& answer) {
    expect_count(answer.body, candidates.size());
    for (size_t at = 0; Candidate & candidate : std::exchange(candidates, {})) {
      const Json& verdict = answer.body[at++];
      std::optional<Candidate> kept;
      if (verdict != false) kept = verdict == true ? std::move(candidate) : space_.replay(read_trace(verdict));
      kept = counted(plugin, std::move(kept));
      if (kept) candidates.push_back(std::move(*kept));
    }
  });
}

void SearchPlugins::apply_rules(std::vector<Candidate>& candidates, Rng& rng) {
  for (const Plugin* plugin : plugins_.of_kind(Kind::schedule_rule))
    revise(*plugin, "apply_rule", {{"seed", next_seed(rng)}}, candidates);
}

void SearchPlugins::postprocess(std::vector<Candidate>& candidates) {
  for (const Plugin* plugin : plugins_.of_kind(Kind::postprocessor)) revise(*plugin, "postprocess", {}, candidates);
}

void SearchPlugins::describe(const std::vector<const Trace*>& traces, const std::vector<Features*>& features) {
  for (size_t at = 0; own_model_ && at < traces.size(); ++at)
    features[at]->trace = std::make_shared<const Trace>(*traces[at]);
  const Plugin* plugin = plugins_.the(Kind::feature_extractor);
  if (!plugin || traces.empty()) return;
  Json request;
  for (const Trace* trace : traces) request["traces"].push_back(document_of(*trace));
  call(*plugin, "extract", {std::move(request)}, 1, [&](Link::Message& answer) {
    expect_count(answer.body, traces.size());
    for (size_t at = 0; Features & extracted : read_features(answer.body, answer.blobs.at(0))) {
      if (width_ == 0) width_ = extracted.width;
      if (extracted.width != width_)
        throw input_error("one row has {} features, and another {}", width_, extracted.width);
      features[at]->width = width_;
      features[at]->estimate_columns = 0;
      features[at++]->values = std::move(extracted.values);
    }
  });
}

std::vector<Features> SearchPlugins::features_of(const std::vector<Candidate>& candidates) {
  std::vector<Features> all = mapped(candidates, [&](const Candidate& candidate) {
    return extract_features(candidate.tree, estimate(candidate.tree, task_.target), task_.target);
  });
  describe(mapped(candidates, [](const Candidate& candidate) { return &candidate.trace; }),
           mapped(all, [](Features& features) { return &features; }));
  return all;
}

}  // namespace hone
