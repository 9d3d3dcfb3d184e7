#include <spdlog/spdlog.h>

#include "actors/ask.h"
#include "actors/spawn.h"

namespace hone::actors {
namespace {

constexpr std::chrono::seconds pool_tick{1};
/// A dispatcher has a member for each of a node's devices.
constexpr i64 members_per_node = 1 + most_gpus;

/// Carries a dispatcher's decisions to the executors.
template <class Work, class Actor, class Order>
class Pool {
 public:
  using Result = typename Work::Result;

  Pool(typename Actor::pointer self, MembersChanged changed)
      : self_(self),
        changed_(std::move(changed)),
        dispatcher_({[this](i64 member, i64 ticket, const auto& request) {
                       self_->send(executors_.at(member / members_per_node), Order{ticket, request});
                     },
                     [this](i64 member, std::optional<i64> owner) { withdraw(member, owner); },
                     [this] { announce(); }}) {
    // By default, an error from any executor would end the pool.
    self->set_error_handler(
        [self](caf::error& error) { spdlog::warn("a node answered: {}", describe(self->system(), error)); });
  }

  caf::ok_atom enrol(const Enrol& request, const ExecutorActor& executor) {
    executors_[request.node] = executor;
    for (i64 member = request.node * members_per_node; const Offer& offer : Work::members_of(request.offer))
      dispatcher_.enrol(member++, offer);
    settle();
    return caf::ok_atom_v;
  }

  void leave(i64 node) {
    for (i64 at = 0; at < members_per_node; ++at) dispatcher_.leave(node * members_per_node + at);
    executors_.erase(node);
    settle();
  }

  void drop(i64 owner) { dispatcher_.drop(owner); }

  caf::result<Result> submit(typename Work::Request request, std::function<void(const Result&)> on_answer) {
    auto promise = self_->template make_response_promise<Result>();
    dispatcher_.submit(std::move(request), [promise, on_answer = std::move(on_answer)](Result result) mutable {
      on_answer(result);
      promise.deliver(std::move(result));
    });
    settle();
    return promise;
  }

  void complete(i64 ticket, Result result) {
    dispatcher_.complete(ticket, std::move(result), clock_of(self_->system()));
    settle();
  }

  void on_tick() {
    tick_is_set_ = false;
    dispatcher_.look_at_clock(clock_of(self_->system()));
    settle();
  }

  PoolStatus status() const { return {dispatcher_.members(), dispatcher_.queued()}; }

 private:
  void settle() {
    dispatcher_.dispatch(clock_of(self_->system()));
    if (tick_is_set_ || !dispatcher_.needs_clock()) return;
    tick_is_set_ = true;
    self_->delayed_anon_send(self_, pool_tick, caf::tick_atom_v);
  }

  void withdraw(i64 member, std::optional<i64> owner) {
    self_->send(executors_.at(member / members_per_node),
                Withdraw{owner.value_or(every_job), Work::timing, static_cast<int>(member % members_per_node) - 1});
  }

  void announce() {
    std::vector<Offer> usable;
    std::set<std::string> aside;
    for (MemberStatus& member : dispatcher_.members()) {
      if (member.set_aside.empty()) {
        usable.push_back(std::move(member.offer));
        continue;
      }
      const std::string name = member.offer.node + (member.offer.gpu < 0 ? "" : "/" + member.offer.device_name());
      aside.insert(name);
      if (!aside_.contains(name))
        spdlog::warn("{} gets no {} for now: {}", name, Work::timing ? "runs" : "builds", member.set_aside);
    }
    aside_ = std::move(aside);
    changed_(std::move(usable));
  }

  typename Actor::pointer self_;
  MembersChanged changed_;
  Dispatcher<Work> dispatcher_;
  std::map<i64, ExecutorActor> executors_;
  std::set<std::string> aside_;
  bool tick_is_set_ = false;
};

}  // namespace

BuilderPoolActor spawn_builder_pool(caf::actor_system& system, const MembersChanged& changed) {
  return system.spawn([=](BuilderPoolActor::pointer self) -> BuilderPoolActor::behavior_type {
    auto pool = std::make_shared<Pool<Building, BuilderPoolActor, BuildOrder>>(self, changed);
    return {[=](const Enrol& request, const ExecutorActor& executor) { return pool->enrol(request, executor); },
            [=](Leave request) { pool->leave(request.node); },
            [=](DropWork request) { pool->drop(request.owner); },
            [=](caf::get_atom) { return pool->status(); },
            [=](caf::tick_atom) { pool->on_tick(); },
            [=](BuildRequest& request) { return pool->submit(std::move(request), [](const BuildResult&) {}); },
            [=](BuildReport& report) { pool->complete(report.ticket, std::move(report.result)); }};
  });
}

RunnerPoolActor spawn_runner_pool(caf::actor_system& system, const MembersChanged& changed) {
  return system.spawn([=](RunnerPoolActor::pointer self) -> RunnerPoolActor::behavior_type {
    auto credits = std::make_shared<Credits>();
    auto pool = std::make_shared<Pool<Running, RunnerPoolActor, RunOrder>>(self, [=](std::vector<Offer> devices) {
      credits->set_devices(devices);
      changed(std::move(devices));
    });
    return {[=](const Enrol& request, const ExecutorActor& executor) { return pool->enrol(request, executor); },
            [=](Leave request) { pool->leave(request.node); },
            [=](DropWork request) {
              credits->close(request.owner);
              pool->drop(request.owner);
            },
            [=](caf::get_atom) {
              PoolStatus status = pool->status();
              status.credits_in_use = credits->in_use();
              return status;
            },
            [=](caf::tick_atom) { pool->on_tick(); },
            [=](const ReserveCredits& request) { return reserve_credits(self, *credits, request.owner, request); },
            [=](RefundCredits request) { credits->refund(request.owner, request.count); },
            [=](LendCredits request) { credits->lend(request.owner); },
            [=](RunRequest& request) {
              const i64 owner = request.owner;
              return pool->submit(std::move(request),
                                  [=](const RunResult& result) { credits->spend(owner, result.seconds); });
            },
            [=](RunReport& report) { pool->complete(report.ticket, std::move(report.result)); }};
  });
}

}  // namespace hone::actors
