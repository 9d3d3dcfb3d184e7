#pragma once

#include <mutex>

#include "hone/plugin.h"
#include "service/plugin/link.h"

namespace hone::plugin {

void to_json(Json& json, const Trace& trace);
void from_json(const Json& json, Trace& trace);
void from_json(const Json& json, Trial& trial);
std::vector<Features> features_in(const Json& shapes, const std::string& blob);

/// One of the host's sockets. A plug-in's threads share it while the daemon waits for an answer there.
struct Line {
  Link link;
  Link::Handler handler;
  std::recursive_mutex mutex;
  int open_calls = 0;

  Link::Message ask(const std::string& name, const Json& arguments);
};

class RemoteTask : public Task {
 public:
  RemoteTask(Line& line, const Json& description, const Json& job_params);

  std::vector<Trace> sample(int count, Rng& rng, const Trace& following) const override;
  std::vector<std::optional<Trace>> mutate(const std::vector<Trace>& traces, Rng& rng,
                                           const std::string& mutator) const override;
  std::vector<std::vector<Nest>> loops(const std::vector<Trace>& traces) const override;
  std::vector<Features> features(const std::vector<Trace>& traces, const FeatureOptions& options) const override;
  std::vector<double> predict(const std::vector<Trace>& traces) const override;
  std::string source(const Trace& trace, const std::string& form) const override;
  const std::vector<std::string>& inputs(bool real_values);

 private:
  Line& line_;
  std::map<bool, std::vector<std::string>> inputs_;
};

}  // namespace hone::plugin
