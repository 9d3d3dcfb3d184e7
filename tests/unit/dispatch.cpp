#include <catch2/catch.hpp>

#include "service/dispatch/credits.h"
#include "service/dispatch/dispatcher.h"
#include "service/dispatch/timing_lock.h"

namespace hone::test {
namespace {

Offer device_of_kind(const std::string& kind, int credits) {
  return {.node = kind, .machine = {.kind = kind}, .credits = credits};
}

/// A dispatcher of runs, and what it has asked of its nodes.
struct Desk {
  Dispatcher<Running> dispatcher{
      {[this](i64 node, i64 ticket, const RunRequest&) { handed.emplace_back(node, ticket); },
       [](i64, std::optional<i64>) {}, [] {}}};
  std::vector<std::pair<i64, i64>> handed;
  std::vector<RunResult> answers;

  void submit(const std::string& kind = "") {
    dispatcher.submit({.owner = 1, .need = {kind}},
                      [this](RunResult result) { answers.push_back(std::move(result)); });
    dispatcher.dispatch(0);
  }
  void reply(size_t handout, Outcome outcome) {
    dispatcher.complete(handed.at(handout).second, {{{outcome, "planted"}}}, 0);
    dispatcher.dispatch(0);
  }
};

}  // namespace

TEST_CASE("timing shares the cores with nothing, and neither side keeps them for ever") {
  TimingLock lock(2);
  CHECK(lock.try_start(false, true));
  CHECK(lock.try_start(false, true));
  CHECK_FALSE(lock.try_start(false, true));
  lock.finish();
  CHECK_FALSE(lock.try_start(true, true));
  lock.finish();
  CHECK(lock.try_start(true, true));
  CHECK_FALSE(lock.try_start(true, false));
  CHECK_FALSE(lock.try_start(false, false));
}

TEST_CASE("jobs get equal shares of a device's time, however long their trials") {
  Credits credits;
  credits.set_devices({device_of_kind("a", 16)});
  const std::array seconds{0.005, 0.2};
  std::array<double, 2> used{};
  std::deque<int> queue;
  std::array<bool, 2> asking{};
  while (used[0] + used[1] < 60) {
    for (const int job : {0, 1}) {
      if (std::exchange(asking.at(job), true)) continue;
      credits.reserve(job, {"a"}, 2, [&, job](Grant grant) {
        queue.insert(queue.end(), grant.credits, job);
        asking.at(job) = false;
      });
    }
    REQUIRE((!queue.empty() && queue.size() <= 16));
    const int job = queue.front();
    queue.pop_front();
    used.at(job) += seconds.at(job);
    credits.spend(job, seconds.at(job));
  }
  CHECK(used[0] == Approx(30).epsilon(0.05));
}

TEST_CASE("work goes only to a device that matches, and only within its credits") {
  Desk desk;
  desk.dispatcher.enrol(1, device_of_kind("a", 8));
  desk.dispatcher.enrol(2, device_of_kind("b", 2));
  for (int count = 0; count < 3; ++count) desk.submit("b");
  CHECK(desk.handed == std::vector<std::pair<i64, i64>>{{2, 1}, {2, 2}});
  CHECK(desk.dispatcher.queued() == 1);
}

TEST_CASE("the work of a lost node is handed out again, and its late reply counts for nothing") {
  Desk desk;
  desk.dispatcher.enrol(1, device_of_kind("a", 1));
  desk.submit();
  desk.dispatcher.enrol(2, device_of_kind("b", 1));
  if (GENERATE(true, false)) {
    desk.dispatcher.leave(1);
  } else {
    desk.dispatcher.look_at_clock(1e4);
  }
  desk.dispatcher.dispatch(0);
  desk.reply(0, Outcome::ok);
  CHECK(desk.answers.empty());
  desk.reply(1, Outcome::ok);
  desk.reply(1, Outcome::ok);
  REQUIRE(desk.answers.size() == 1);
  CHECK(desk.answers[0].node == "b");
}

TEST_CASE("a failure is the device's if another does not share it") {
  const Outcome second_opinion = GENERATE(Outcome::ok, Outcome::wrong);
  Desk desk;
  desk.dispatcher.enrol(1, device_of_kind("a", 1));
  desk.dispatcher.enrol(2, device_of_kind("b", 1));
  desk.submit();
  desk.reply(0, Outcome::wrong);
  desk.reply(1, second_opinion);
  CHECK(desk.answers.at(0).measurements[0].outcome == second_opinion);
  CHECK(desk.dispatcher.members()[0].set_aside.empty() == (second_opinion == Outcome::wrong));
  desk.dispatcher.look_at_clock(61);
  CHECK(desk.dispatcher.members()[0].set_aside.empty());
}

TEST_CASE("a request that takes down every node is given up") {
  Desk desk;
  desk.submit();
  for (i64 node = 0; node < 20; ++node) {
    desk.dispatcher.enrol(node, device_of_kind("a", 1));
    desk.dispatcher.dispatch(0);
    desk.dispatcher.leave(node);
  }
  CHECK(desk.handed.size() == 10);
  CHECK(desk.answers.at(0).measurements[0].outcome == Outcome::crash);
}

}  // namespace hone::test
