#pragma once

#include <atomic>
#include <cmath>
#include <deque>

#include "service/plugin/host.h"
#include "service/tuning/job_plan.h"
#include "support/stopwatch.h"
#include "trial/requests/children.h"

namespace hone {

/// One object of a user's, in one role.
struct Plugin {
  enum class Kind : std::uint8_t {
    mutator,
    schedule_rule,
    postprocessor,
    feature_extractor,
    cost_model,
    search_policy,
    search_callback,
    measure_callback,
    builder,
    runner,
  };
  Kind kind;
  std::string name;
  double probability = 0;  ///< A mutator's.
  bool local = false;      ///< Whether a runner times on this machine's cores.
  PluginHost* host = nullptr;
  int number = 0;  ///< Within its host.
};

/// A job's plug-ins, with the processes that they run in. Any thread may call it.
class Plugins {
 public:
  /// `programs` is the folder of Hone's own.
  Plugins(JobPlan plan, std::filesystem::path programs)
      : plan_(std::move(plan)), programs_(std::move(programs)), builder_(programs_ / "hone-builder") {}

  const JobPlan& plan() const { return plan_; }
  /// The first call starts the hosts. Throws PluginError.
  std::vector<const Plugin*> of_kind(Plugin::Kind kind);
  /// For the kinds of which a job has one at most.
  const Plugin* the(Plugin::Kind kind);

  /// Has a plug-in work on the `items` of a batch, and `read` take its answer. Throws PluginError, also for
  /// whatever `read` throws.
  void call(const Plugin& plugin, int task, const std::string& method, Link::Message arguments, int items,
            const Link::Handler& services, const std::function<void(Link::Message&)>& read);

  /// For a job that is stopping: current and later calls fail unless they end within a short grace period.
  void abandon();
  bool is_abandoned() const { return give_up_at_ < INFINITY; }
  /// Whether a call that has lasted for seconds is still under way.
  bool is_stalling() const { return age_.seconds() < stalling_until_; }
  /// By name.
  std::vector<PluginStatus> calls();

  /// With Hone's own compiler, in a process apart from the pool's, whose cores a plug-in may be holding.
  BuildResult build(const BuildRequest& request);

 private:
  void load();
  void start_host(const std::vector<std::string>& command, const Json& files, const Json& objects);
  std::function<std::string()> time_limit(double seconds);

  const JobPlan plan_;
  const std::filesystem::path programs_;
  std::mutex loading_;
  bool loaded_ = false;
  std::string fault_;
  std::deque<PluginHost> hosts_;
  std::vector<Plugin> plugins_;
  const Stopwatch age_;
  std::atomic<double> give_up_at_ = INFINITY;
  std::atomic<double> stalling_until_ = 0;
  std::mutex counting_;
  std::vector<PluginStatus> calls_;
  std::mutex building_;
  BuilderProcess builder_;
};

/// Loads a job's plug-ins to find any fault in them, and notes in its request which builds and which runs. Throws
/// InputError.
void examine_plugins(JobPlan& plan, const std::filesystem::path& programs);

}  // namespace hone
