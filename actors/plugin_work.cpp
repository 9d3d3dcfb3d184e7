#include "actors/ask.h"
#include "actors/core_lease.h"
#include "actors/spawn.h"
#include "service/plugin/work_plugins.h"

namespace hone::actors {
namespace {

constexpr int plugin_runner_credits = 8;

/// Collects the requests that arrive while a plug-in works, and hands them over together.
template <class Work, class Actor>
class Batches {
 public:
  using Request = typename Work::Request;
  using Result = typename Work::Result;
  using Worker = std::function<std::vector<Result>(int task, const std::vector<Request>&)>;

  Batches(typename Actor::pointer self, const JobPlan& plan, Worker work)
      : self_(self), sources_(plan.spec.sources), work_(std::move(work)) {}

  caf::result<Result> take(Request request) {
    if (waiting_.empty()) self_->send(self_, caf::flush_atom_v);
    Batch& batch = waiting_[static_cast<int>(std::ranges::find(sources_, request.source) - sources_.begin())];
    batch.requests.push_back(std::move(request));
    return batch.promises.emplace_back(self_->template make_response_promise<Result>());
  }

  /// Gives how many it has answered.
  int flush() {
    int answered = 0;
    for (auto& [task, batch] : std::exchange(waiting_, {})) {
      try {
        std::vector<Result> results = work_(task, batch.requests);
        for (size_t at = 0; at < results.size(); ++at) batch.promises[at].deliver(std::move(results[at]));
      } catch (const std::exception& error) {
        for (auto& promise : batch.promises) promise.deliver(failure(error));
      }
      answered += count_of(batch.requests);
    }
    return answered;
  }

  void drop() {
    for (auto& [task, batch] : std::exchange(waiting_, {})) {
      for (auto& promise : batch.promises) promise.deliver(Work::dropped());
    }
  }

 private:
  struct Batch {
    std::vector<Request> requests;
    std::vector<caf::typed_response_promise<Result>> promises;
  };

  typename Actor::pointer self_;
  std::vector<Source> sources_;
  Worker work_;
  std::map<int, Batch> waiting_;
};

}  // namespace

PluginBuilderActor spawn_plugin_builder(caf::actor_system& system, const std::shared_ptr<Plugins>& plugins,
                                        const ExecutorActor& executor) {
  return spawn_blocking(system, [=](PluginBuilderActor::pointer self) -> PluginBuilderActor::behavior_type {
    auto batches = std::make_shared<Batches<Building, PluginBuilderActor>>(
        self, plugins->plan(), [=](int task, const std::vector<BuildRequest>& requests) {
          ask<caf::ok_atom>(self->system(), executor, AcquireCores{});
          const CoreLease cores(executor);
          return build_with_plugin(*plugins, task, requests);
        });
    return {[=](BuildRequest& request) { return batches->take(std::move(request)); },
            [=](DropWork) { batches->drop(); }, [=](caf::flush_atom) { batches->flush(); }};
  });
}

PluginRunnerActor spawn_plugin_runner(caf::actor_system& system, const std::shared_ptr<Plugins>& plugins,
                                      const ExecutorActor& executor) {
  return spawn_blocking(system, [=](PluginRunnerActor::pointer self) -> PluginRunnerActor::behavior_type {
    auto credits = std::make_shared<Credits>();
    credits->set_devices({{.machine = {.kind = plugins->plan().need.kind}, .credits = plugin_runner_credits}});
    auto runners = std::make_shared<std::map<int, PluginRunner>>();
    auto batches = std::make_shared<Batches<Running, PluginRunnerActor>>(
        self, plugins->plan(), [=](int task, const std::vector<RunRequest>& requests) {
          std::optional<CoreLease> cores;
          if (const Plugin* runner = plugins->the(Plugin::Kind::runner); runner && runner->local) {
            ask<caf::ok_atom>(self->system(), executor, AcquireCores{true});
            cores.emplace(executor);
          }
          return runners->try_emplace(task, *plugins, task).first->second.run(requests);
        });
    // These credits are one job's alone, so its number does not matter.
    return {[=](const ReserveCredits& request) { return reserve_credits(self, *credits, no_job, request); },
            [=](RefundCredits request) { credits->refund(no_job, request.count); },
            [=](RunRequest& request) { return batches->take(std::move(request)); },
            [=](DropWork) {
              credits->close(no_job);
              batches->drop();
            },
            [=](caf::flush_atom) { credits->refund(no_job, batches->flush()); }};
  });
}

}  // namespace hone::actors
