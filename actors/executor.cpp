// The executor does one node's work. It has a blocking actor for each builder and device, queues the orders for
// them, and starts each when the TimingLock allows, so that nothing else uses the cores while a CPU kernel is
// timed.

#include <atomic>
#include <deque>

#include "actors/ask.h"
#include "actors/spawn.h"
#include "service/dispatch/timing_lock.h"

namespace hone::actors {
namespace {

/// A queue of builds or runs, and the actors that carry them out.
template <class Work, class Actor, class Order, class Report>
class WorkerPool {
 public:
  using Request = typename Work::Request;
  using Result = typename Work::Result;

  WorkerPool(ExecutorActor::pointer self, TimingLock& lock, bool owns_cores, std::function<void()> on_change)
      : self_(self), lock_(lock), owns_cores_(owns_cores), on_change_(std::move(on_change)) {}

  void add_worker(const std::function<Result(const Request&, const Abandon&)>& work) {
    auto abandoned = std::make_shared<std::atomic<bool>>(false);
    Actor actor = spawn_blocking(self_->system(), [=]() -> typename Actor::behavior_type {
      const Abandon abandon = [abandoned] { return abandoned->load(); };
      return {guarded<const Request>([=](const Request& request) { return work(request, abandon); })};
    });
    self_->attach_functor([=] {
      *abandoned = true;
      caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
    });
    workers_.push_back({std::move(actor), abandoned});
  }

  caf::result<Report> take(Order order) {
    auto promise = self_->template make_response_promise<Report>();
    queue_.emplace_back(std::move(order), promise);
    on_change_();
    return promise;
  }

  void withdraw(i64 owner) {
    const auto is_meant = [owner](i64 actual) {
      return actual == owner || (owner == every_job && actual != no_job);
    };
    for (auto& [order, promise] : std::exchange(queue_, {})) {
      if (is_meant(order.request.owner)) {
        promise.deliver(Report{order.ticket, Work::dropped()});
      } else {
        queue_.emplace_back(std::move(order), promise);
      }
    }
    for (Worker& worker : workers_) {
      if (worker.owner && is_meant(*worker.owner)) *worker.abandoned = true;
    }
    on_change_();
  }

  bool is_waiting() const { return !queue_.empty(); }

  void start(bool other_side_waits) {
    for (Worker& worker : workers_) {
      if (worker.owner || queue_.empty() || !lock_.try_start(owns_cores_, other_side_waits)) continue;
      Order& order = queue_.front().first;
      worker.owner = order.request.owner;
      *worker.abandoned = false;
      const auto finish = [this, &worker, ticket = order.ticket, promise = queue_.front().second](Result result) {
        caf::typed_response_promise<Report>(promise).deliver(Report{ticket, std::move(result)});
        worker.owner.reset();
        lock_.finish();
        on_change_();
      };
      self_->request(worker.actor, no_timeout, std::move(order.request))
          .then(
              [finish](Result& result) { finish(std::move(result)); },
              [this, finish](const caf::error& error) { finish(Work::broken(describe(self_->system(), error))); });
      queue_.pop_front();
    }
  }

 private:
  struct Worker {
    Actor actor;
    std::shared_ptr<std::atomic<bool>> abandoned;
    std::optional<i64> owner;  ///< The job that it is working for, if it is busy.
  };

  ExecutorActor::pointer self_;
  TimingLock& lock_;
  bool owns_cores_;
  std::function<void()> on_change_;
  std::vector<Worker> workers_;
  std::deque<std::pair<Order, caf::typed_response_promise<Report>>> queue_;
};

using DevicePool = WorkerPool<Running, DeviceActor, RunOrder, RunReport>;

struct Executor {
  using Waiting = std::deque<caf::typed_response_promise<caf::ok_atom>>;

  // The lock stays with one side for long enough to choose and build a candidate for every credit.
  Executor(ExecutorActor::pointer self, int credits)
      : lock(2 * credits),
        builders(self, lock, false, [this] { advance(); }),
        device(self, lock, true, [this] { advance(); }) {}

  void advance() {
    const bool timing_waits = device.is_waiting() || !want_to_time.empty();
    admit(want_cores, false, timing_waits);
    for (DevicePool& gpu : gpus) gpu.start(timing_waits);
    builders.start(timing_waits);
    const bool others_wait =
        builders.is_waiting() || !want_cores.empty() || std::ranges::any_of(gpus, &DevicePool::is_waiting);
    admit(want_to_time, true, others_wait);
    device.start(others_wait);
  }

  void admit(Waiting& waiting, bool timing, bool other_side_waits) {
    for (; !waiting.empty() && lock.try_start(timing, other_side_waits); waiting.pop_front())
      waiting.front().deliver(caf::ok_atom_v);
  }

  DevicePool& pool_of(int gpu) { return gpu < 0 ? device : gpus.at(gpu); }

  TimingLock lock;
  WorkerPool<Building, BuilderActor, BuildOrder, BuildReport> builders;
  DevicePool device;
  std::deque<DevicePool> gpus;  ///< They work beside the builders and each other.
  Waiting want_cores;
  Waiting want_to_time;
};

}  // namespace

ExecutorActor spawn_executor(caf::actor_system& system, const std::vector<BuildFunction>& builders,
                             const RunFunction& run, int credits, const std::vector<RunFunction>& gpus) {
  return system.spawn([=](ExecutorActor::pointer self) -> ExecutorActor::behavior_type {
    auto executor = std::make_shared<Executor>(self, credits);
    for (const BuildFunction& build : builders) executor->builders.add_worker(build);
    if (run) executor->device.add_worker(run);
    for (const RunFunction& gpu : gpus)
      executor->gpus.emplace_back(self, executor->lock, false, [own = executor.get()] { own->advance(); })
          .add_worker(gpu);
    return {[=](BuildOrder& order) { return executor->builders.take(std::move(order)); },
            [=](RunOrder& order) {
              DevicePool& pool = executor->pool_of(order.request.gpu);
              return pool.take(std::move(order));
            },
            [=](Withdraw request) {
              request.runs ? executor->pool_of(request.gpu).withdraw(request.owner)
                           : executor->builders.withdraw(request.owner);
            },
            [=](AcquireCores request) -> caf::result<caf::ok_atom> {
              auto promise = (request.for_timing ? executor->want_to_time : executor->want_cores)
                                 .emplace_back(self->make_response_promise<caf::ok_atom>());
              executor->advance();
              return promise;
            },
            [=](DeferTiming request) {
              executor->lock.defer_timing(request.begins);
              executor->advance();
            },
            [=](ReleaseCores) {
              executor->lock.finish();
              executor->advance();
            }};
  });
}

}  // namespace hone::actors
