#pragma once

#include "search/policy/policy.h"
#include "service/plugin/task_services.h"

namespace hone {

/// A job's plug-ins, as the search of one task uses them. Everything here throws PluginError.
class SearchPlugins : public Extensions {
 public:
  /// `model` serves unless a plug-in takes its place. Both must outlive this.
  SearchPlugins(Plugins& plugins, int task, CostModel& model);

  std::unique_ptr<SearchPolicy> make_policy(u64 seed);
  /// Whether any plug-in sees every candidate that the search considers, which makes the search much slower.
  bool see_candidates() const;
  /// What the search callbacks want tried first.
  std::vector<Trace> before_search();
  /// Whether a measure callback wants the search to end.
  bool after_trials(const std::vector<Observation>& observations);
  /// How many candidates have been rejected on account of each plug-in.
  const std::map<std::string, i64>& rejections() const { return rejections_; }

  double mutator_share() const override;
  std::vector<Candidate> mutate(const std::vector<Trace>& parents, Rng& rng) override;
  void apply_rules(std::vector<Candidate>& candidates, Rng& rng) override;
  void postprocess(std::vector<Candidate>& candidates) override;
  void describe(const std::vector<const Trace*>& traces, const std::vector<Features*>& features) override;

 private:
  class Model;
  class Policy;

  void call(const Plugin& plugin, const std::string& method, Link::Message arguments, int items,
            const std::function<void(Link::Message&)>& read);
  /// The plug-in answers for each with true to keep it, false to drop it, or a trace to take its place.
  void revise(const Plugin& plugin, const std::string& method, Json arguments, std::vector<Candidate>& candidates);
  std::optional<Candidate> counted(const Plugin& plugin, std::optional<Candidate> candidate);
  std::vector<Features> features_of(const std::vector<Candidate>& candidates);

  Plugins& plugins_;
  int number_;
  const Task& task_;
  Space space_;
  TaskServices services_;
  std::unique_ptr<CostModel> own_model_;
  CostModel* model_;
  std::map<std::string, i64> rejections_;
  int width_ = 0;
};

}  // namespace hone
