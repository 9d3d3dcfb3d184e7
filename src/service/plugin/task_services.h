#pragma once

#include "search/cost/cost_model.h"
#include "search/space/mutator.h"
#include "service/plugin/plugins.h"

namespace hone {

/// Answers what plug-ins ask about one task while they are being called. It is for one thread.
class TaskServices {
 public:
  TaskServices(Plugins& plugins, int task)
      : plugins_(plugins), number_(task), task_(plugins.plan().tasks[task]), space_(task_), mutators_(task_) {}

  Link::Handler handler() { return std::bind_front(&TaskServices::answer, this); }
  /// Throws InputError if its steps are refused.
  Candidate replayed(const Json& trace) const;

  /// Optional: only the search can predict, and only a runner has inputs.
  std::function<std::vector<double>(const std::vector<Candidate>&)> predict;
  std::function<std::vector<std::string>(bool real_values)> inputs;

 private:
  Link::Message answer(const std::string& name, Link::Message& arguments);
  Json sample(const Json& request);
  Json mutate(const Json& request);
  Link::Message features(const Json& request) const;
  Link::Message source(const Json& request);

  Plugins& plugins_;
  int number_;
  const Task& task_;
  Space space_;
  MutatorSet mutators_;
};

}  // namespace hone
