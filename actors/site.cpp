#include <atomic>
#include <deque>

#include "actors/ask.h"
#include "actors/spawn.h"
#include "service/dispatch/turns.h"

namespace hone::actors {
namespace {

/// The orders of one kind, and the actors that carry them out.
template <class Work, class Actor, class Order, class Report>
class Crew {
 public:
  using Request = typename Work::Request;
  using Result = typename Work::Result;

  Crew(SiteActor::pointer self, Turns& turns, bool owns_cores, std::function<void()> on_finish)
      : self_(self), turns_(turns), owns_cores_(owns_cores), on_finish_(std::move(on_finish)) {}

  void hire(const std::function<Result(const Request&, const Abandon&)>& work) {
    auto abandoned = std::make_shared<std::atomic<bool>>(false);
    Actor actor = spawn_blocking(self_->system(), [=]() -> typename Actor::behavior_type {
      return {[=](const Request& request) {
        return guarded([&] { return work(request, [&] { return abandoned->load(); }); });
      }};
    });
    self_->attach_functor([=] {
      *abandoned = true;
      caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
    });
    hands_.push_back({std::move(actor), abandoned});
  }

  caf::result<Report> take(Order order) {
    auto promise = self_->template make_response_promise<Report>();
    queue_.emplace_back(std::move(order), promise);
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
    for (Hand& hand : hands_) {
      if (hand.owner && is_meant(*hand.owner)) *hand.abandoned = true;
    }
  }

  bool is_waiting() const { return !queue_.empty(); }

  void start(bool other_side_waits) {
    for (Hand& hand : hands_) {
      if (hand.owner || queue_.empty() || !turns_.try_start(owns_cores_, other_side_waits)) continue;
      Order& order = queue_.front().first;
      hand.owner = order.request.owner;
      *hand.abandoned = false;
      const auto finish = [this, &hand, ticket = order.ticket, promise = queue_.front().second](Result result) {
        caf::typed_response_promise<Report>(promise).deliver(Report{ticket, std::move(result)});
        hand.owner.reset();
        turns_.finish();
        on_finish_();
      };
      self_->request(hand.actor, patience, std::move(order.request))
          .then(
              [finish](Result& result) { finish(std::move(result)); },
              [this, finish](const caf::error& error) { finish(Work::broken(describe(self_->system(), error))); });
      queue_.pop_front();
    }
  }

 private:
  struct Hand {
    Actor actor;
    std::shared_ptr<std::atomic<bool>> abandoned;
    std::optional<i64> owner;  ///< Of what it is working on.
  };

  SiteActor::pointer self_;
  Turns& turns_;
  bool owns_cores_;
  std::function<void()> on_finish_;
  std::vector<Hand> hands_;
  std::deque<std::pair<Order, caf::typed_response_promise<Report>>> queue_;
};

using DeviceCrew = Crew<Running, DeviceActor, RunOrder, RunReport>;

struct Site {
  using Waiting = std::deque<caf::typed_response_promise<caf::ok_atom>>;

  // A turn is long enough to choose and build a candidate for every credit.
  Site(SiteActor::pointer self, int credits)
      : turns(2 * credits),
        builders(self, turns, false, [this] { advance(); }),
        device(self, turns, true, [this] { advance(); }) {}

  void advance() {
    const bool timing_waits = device.is_waiting() || !want_to_time.empty();
    admit(want_cores, false, timing_waits);
    for (DeviceCrew& gpu : gpus) gpu.start(timing_waits);
    builders.start(timing_waits);
    const bool others_wait =
        builders.is_waiting() || !want_cores.empty() || std::ranges::any_of(gpus, &DeviceCrew::is_waiting);
    admit(want_to_time, true, others_wait);
    device.start(others_wait);
  }

  void admit(Waiting& waiting, bool timing, bool other_side_waits) {
    for (; !waiting.empty() && turns.try_start(timing, other_side_waits); waiting.pop_front())
      waiting.front().deliver(caf::ok_atom_v);
  }

  DeviceCrew& crew_of(int gpu) { return gpu < 0 ? device : gpus.at(gpu); }

  Turns turns;
  Crew<Building, BuilderActor, BuildOrder, BuildReport> builders;
  DeviceCrew device;
  std::deque<DeviceCrew> gpus;  ///< They work beside the builders and each other.
  Waiting want_cores;
  Waiting want_to_time;
};

}  // namespace

SiteActor spawn_site(caf::actor_system& system, const std::vector<BuildFunction>& builders, const RunFunction& run,
                     int credits, const std::vector<RunFunction>& gpus) {
  return system.spawn([=](SiteActor::pointer self) -> SiteActor::behavior_type {
    auto site = std::make_shared<Site>(self, credits);
    for (const BuildFunction& build : builders) site->builders.hire(build);
    if (run) site->device.hire(run);
    for (const RunFunction& gpu : gpus)
      site->gpus.emplace_back(self, site->turns, false, [own = site.get()] { own->advance(); }).hire(gpu);
    return {[=](BuildOrder& order) {
              auto promise = site->builders.take(std::move(order));
              site->advance();
              return promise;
            },
            [=](RunOrder& order) {
              DeviceCrew& crew = site->crew_of(order.request.gpu);
              auto promise = crew.take(std::move(order));
              site->advance();
              return promise;
            },
            [=](Withdraw request) {
              request.runs ? site->crew_of(request.gpu).withdraw(request.owner)
                           : site->builders.withdraw(request.owner);
              site->advance();
            },
            [=](AcquireCores request) -> caf::result<caf::ok_atom> {
              auto promise = (request.for_timing ? site->want_to_time : site->want_cores)
                                 .emplace_back(self->make_response_promise<caf::ok_atom>());
              site->advance();
              return promise;
            },
            [=](DeferTiming request) {
              site->turns.defer_timing(request.begins);
              site->advance();
            },
            [=](ReleaseCores) {
              site->turns.finish();
              site->advance();
            }};
  });
}

}  // namespace hone::actors
