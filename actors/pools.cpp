#include <deque>

#include "actors/ask.h"
#include "actors/spawn.h"

namespace hone::actors {
namespace {

/// Hands requests to idle workers, and holds the cores for as long as it has any.
template <class Pool, class Worker, class Request, class Result>
class WorkQueue {
 public:
  WorkQueue(typename Pool::pointer self, std::vector<Worker> workers, CoresActor cores, bool for_timing,
            std::function<Result(Outcome, std::string)> failed)
      : self_(self),
        idle_(std::move(workers)),
        workers_(count_of(idle_)),
        cores_(std::move(cores)),
        for_timing_(for_timing),
        failed_(std::move(failed)) {}

  caf::result<Result> submit(Request request) {
    auto promise = self_->template make_response_promise<Result>();
    queue_.push_back({std::move(request), promise});
    dispatch();
    return promise;
  }

  void drop(i64 owner) {
    for (Entry& entry : std::exchange(queue_, {})) {
      if (entry.request.owner == owner) {
        answer(entry.promise, failed_(Outcome::dropped, ""));
      } else {
        queue_.push_back(std::move(entry));
      }
    }
    dispatch();
  }

  PoolStatus status() const { return {workers_, workers_ - count_of(idle_), count_of(queue_)}; }

  std::function<void()> on_answer = [] {};

 private:
  enum class Cores : std::uint8_t { free, wanted, held };
  using Promise = caf::typed_response_promise<Result>;
  struct Entry {
    Request request;
    Promise promise;
  };

  void answer(Promise promise, Result result) {
    promise.deliver(std::move(result));
    on_answer();
  }

  void dispatch() {
    if (cores_state_ == Cores::free && !queue_.empty()) {
      cores_state_ = Cores::wanted;
      const auto proceed = [this] {
        cores_state_ = Cores::held;
        dispatch();
      };
      self_->request(cores_, patience, AcquireCores{for_timing_})
          .then([proceed](caf::ok_atom) { proceed(); }, [proceed](const caf::error&) { proceed(); });
    }
    if (cores_state_ != Cores::held) return;
    for (; !queue_.empty() && !idle_.empty(); queue_.pop_front(), idle_.pop_back()) {
      const auto finish = [this, worker = idle_.back(), promise = queue_.front().promise](Result result) {
        idle_.push_back(worker);
        answer(promise, std::move(result));
        dispatch();
      };
      self_->request(idle_.back(), patience, std::move(queue_.front().request))
          .then([finish](Result& result) { finish(std::move(result)); },
                [this, finish](const caf::error& error) {
                  finish(failed_(for_timing_ ? Outcome::crash : Outcome::build, describe(self_->system(), error)));
                });
    }
    if (count_of(idle_) < workers_) return;
    cores_state_ = Cores::free;
    self_->send(cores_, ReleaseCores{for_timing_});
  }

  typename Pool::pointer self_;
  std::vector<Worker> idle_;
  int workers_;
  CoresActor cores_;
  bool for_timing_;
  std::function<Result(Outcome, std::string)> failed_;
  Cores cores_state_ = Cores::free;
  std::deque<Entry> queue_;
};

class Credits {
 public:
  explicit Credits(int total) : total_(total), free_(total) {}

  void reserve(int count, const caf::typed_response_promise<caf::ok_atom>& promise) {
    waiting_.emplace_back(count, promise);
    refund(0);
  }

  void refund(int count) {
    for (free_ += count; !waiting_.empty() && waiting_.front().first <= free_; waiting_.pop_front()) {
      free_ -= waiting_.front().first;
      waiting_.front().second.deliver(caf::ok_atom_v);
    }
  }

  int total() const { return total_; }
  int in_use() const { return total_ - free_; }

 private:
  int total_;
  int free_;
  std::deque<std::pair<int, caf::typed_response_promise<caf::ok_atom>>> waiting_;
};

/// Other work goes first. It cannot starve timing, since it needs credits that only timing gives back.
class Turns {
 public:
  void acquire(bool for_timing, const caf::typed_response_promise<caf::ok_atom>& promise) {
    (for_timing ? want_timing_ : want_other_).push_back(promise);
    grant();
  }

  void release(bool for_timing) {
    --(for_timing ? timing_ : other_);
    grant();
  }

 private:
  void grant() {
    for (; timing_ == 0 && !want_other_.empty(); want_other_.pop_front(), ++other_)
      want_other_.front().deliver(caf::ok_atom_v);
    for (; timing_ + other_ == 0 && !want_timing_.empty(); want_timing_.pop_front(), ++timing_)
      want_timing_.front().deliver(caf::ok_atom_v);
  }

  int timing_ = 0;
  int other_ = 0;
  std::deque<caf::typed_response_promise<caf::ok_atom>> want_timing_;
  std::deque<caf::typed_response_promise<caf::ok_atom>> want_other_;
};

}  // namespace

CoresActor spawn_cores(caf::actor_system& system) {
  return system.spawn([](CoresActor::pointer self) -> CoresActor::behavior_type {
    auto turns = std::make_shared<Turns>();
    return {[=](AcquireCores request) -> caf::result<caf::ok_atom> {
              auto promise = self->make_response_promise<caf::ok_atom>();
              turns->acquire(request.for_timing, promise);
              return promise;
            },
            [=](ReleaseCores request) { turns->release(request.for_timing); }};
  });
}

BuilderPoolActor spawn_builder_pool(caf::actor_system& system, std::vector<BuilderActor> builders,
                                    CoresActor cores) {
  return system.spawn([builders = std::move(builders), cores = std::move(cores)](
                          BuilderPoolActor::pointer self) -> BuilderPoolActor::behavior_type {
    auto queue = std::make_shared<WorkQueue<BuilderPoolActor, BuilderActor, BuildRequest, BuildResult>>(
        self, builders, cores, false,
        [](Outcome outcome, std::string message) { return BuildResult{outcome, std::move(message)}; });
    return {[=](DropWork request) { queue->drop(request.owner); }, [=](caf::get_atom) { return queue->status(); },
            [=](BuildRequest& request) { return queue->submit(std::move(request)); }};
  });
}

RunnerPoolActor spawn_runner_pool(caf::actor_system& system, std::vector<DeviceActor> devices,
                                  int credits_per_device, CoresActor cores) {
  return system.spawn([devices = std::move(devices), credits_per_device,
                       cores = std::move(cores)](RunnerPoolActor::pointer self) -> RunnerPoolActor::behavior_type {
    auto queue = std::make_shared<WorkQueue<RunnerPoolActor, DeviceActor, RunRequest, RunResult>>(
        self, devices, cores, true,
        [](Outcome outcome, std::string message) { return RunResult{{{outcome, std::move(message)}}}; });
    auto credits = std::make_shared<Credits>(credits_per_device * count_of(devices));
    queue->on_answer = [credits] { credits->refund(1); };
    return {[=](DropWork request) { queue->drop(request.owner); },
            [=](caf::get_atom) {
              PoolStatus status = queue->status();
              status.credits = credits->total();
              status.credits_in_use = credits->in_use();
              return status;
            },
            [=](ReserveCredits request) -> caf::result<caf::ok_atom> {
              auto promise = self->make_response_promise<caf::ok_atom>();
              credits->reserve(request.count, promise);
              return promise;
            },
            [=](RefundCredits request) { credits->refund(request.count); },
            [=](RunRequest& request) { return queue->submit(std::move(request)); }};
  });
}

}  // namespace hone::actors
