#include <catch2/catch.hpp>
#include <future>
#include <mutex>
#include <set>
#include <thread>

#include "tests/actors/rig.h"

namespace hone::test {
namespace {

using Purpose = RunRequest::Purpose;

/// Builds and runs nothing, fails now and then, and notes what the actors have it do.
class Simulation {
 public:
  Rig rig{[this](const BuildRequest& request) { return build(request); },
          [this](const RunRequest& request) { return run(request); }};

  actors::JobActor start(std::vector<Source> sources, i64 trials) {
    return rig.start({.sources = std::move(sources), .threads = 2, .trials = trials, .strategy = "replay-trace"},
                     fixed_target().processor);
  }

  static double seconds_of(u64 program) { return 1e-3 + 1e-6 * static_cast<double>(program % 1000); }

  std::mutex mutex;
  int in_flight = 0;
  int most_in_flight = 0;
  int building = 0;
  bool timing = false;
  bool overlapped = false;
  bool everything_is_wrong = false;
  std::multiset<u64> programs;
  std::function<void()> after_trial = [] {};

 private:
  /// Long enough that actors' messages cross in many orders.
  static void dawdle(u64 program) { std::this_thread::sleep_for(std::chrono::microseconds(program % 700)); }

  BuildResult build(const BuildRequest& request) {
    LoopTree tree;
    if (replay(parse_kernel(request.source), request.trace, tree) != Rejection::none)
      return {Outcome::build, "illegal"};
    const u64 program = tree.hash();
    const bool is_trial = request.output == BuildRequest::Output::candidate && !request.trace.decisions.empty();
    const bool fails = is_trial && program % 11 == 0;
    std::unique_lock lock(mutex);
    overlapped = overlapped || timing;
    ++building;
    if (is_trial) most_in_flight = std::max(most_in_flight, ++in_flight);
    lock.unlock();
    dawdle(program);
    lock.lock();
    --building;
    if (fails) --in_flight;
    if (fails) throw std::runtime_error("planted");
    return {.artifact = {program, is_trial ? "sampled" : ""}};
  }

  RunResult run(const RunRequest& request) {
    std::unique_lock lock(mutex);
    overlapped = overlapped || building > 0;
    timing = true;
    lock.unlock();
    dawdle(request.artifacts[0].program);
    lock.lock();
    timing = false;
    RunResult result;
    for (const Artifact& artifact : request.artifacts) {
      result.measurements.push_back(
          {everything_is_wrong ? Outcome::wrong : Outcome::ok, "planted", seconds_of(artifact.program)});
    }
    if (request.purpose != Purpose::trial) return result;
    const Artifact& tried = request.artifacts[0];
    programs.insert(tried.program);
    if (!tried.object.empty()) --in_flight;
    if (!tried.object.empty() && tried.program % 7 == 0) result.measurements[0] = {Outcome::wrong, "planted", 1e-9};
    after_trial();
    return result;
  }
};

Source product(i64 rows) { return {"m" + std::to_string(rows) + ".hone", matmul(rows, 50, 41)}; }

}  // namespace

TEST_CASE("jobs that share a device stay within its credits, and end exactly at their budgets") {
  Simulation simulation;
  const std::array jobs{simulation.start({product(31)}, 100), simulation.start({product(32), product(33)}, 77),
                        simulation.start({product(34)}, 1)};
  for (const auto& [id, budget] : {std::pair(1, 100), std::pair(2, 77), std::pair(3, 1)}) {
    const JobStatus status = simulation.rig.finish(jobs.at(id - 1), id);
    CHECK(status.state == JobState::finished);
    CHECK(status.stop_reason == StopReason::trials);
    CHECK(status.trials() == budget);
    CHECK(count_of(simulation.rig.records(id)) == budget);
  }
  CHECK(simulation.most_in_flight <= Rig::credits);
  CHECK(simulation.most_in_flight > 1);
  CHECK_FALSE(simulation.overlapped);
  CHECK(simulation.rig.credits_in_use() == 0);
}

TEST_CASE("the fastest right candidate wins, and a second job repeats no trial") {
  Simulation simulation;
  const TaskStatus first = simulation.rig.finish(simulation.start({product(31)}, 80), 1).tasks[0];
  CHECK(first.failed.at("build") > 0);
  CHECK(first.failed.at("wrong") > 0);
  const TaskStatus second = simulation.rig.finish(simulation.start({product(31)}, 40), 2).tasks[0];
  CHECK(second.preloaded == 80);
  CHECK(second.trials == 40);
  CHECK(std::ranges::adjacent_find(simulation.programs) == simulation.programs.end());

  double fastest = 1;
  for (const Record& record : simulation.rig.records(0)) {
    if (record.outcome == Outcome::ok) fastest = std::min(fastest, record.seconds);
  }
  CHECK(second.best_seconds == fastest);
  CHECK(second.history.back().second == fastest);
  CHECK(std::ranges::is_sorted(first.history, std::greater(), &std::pair<double, double>::second));
}

TEST_CASE("with no budget, a job ends when it stops improving or its space runs out") {
  Simulation simulation;
  CHECK(simulation.rig.finish(simulation.start({product(31)}, -1), 1).stop_reason == StopReason::converged);
  const JobStatus tiny = simulation.rig.finish(simulation.start({source_of("output Y[] = 1")}, 50), 2);
  CHECK(tiny.stop_reason == StopReason::exhausted);
  CHECK(tiny.trials() == 1);
}

TEST_CASE("a cancelled job keeps its best, and gives back its credits") {
  Simulation simulation;
  std::promise<void> under_way;
  simulation.after_trial = [&] {
    if (simulation.programs.size() == 20) under_way.set_value();
  };
  const actors::JobActor job = simulation.start({product(31)}, 1'000'000);
  under_way.get_future().wait();
  caf::anon_send(job, actors::Cancel{});
  const JobStatus status = simulation.rig.finish(job, 1);
  CHECK(status.state == JobState::cancelled);
  CHECK(status.tasks[0].best_seconds > 0);
  CHECK(simulation.rig.credits_in_use() == 0);
}

TEST_CASE("a job fails, and says why, if no candidate is right") {
  Simulation simulation;
  simulation.everything_is_wrong = true;
  const JobStatus status = simulation.rig.finish(simulation.start({product(31)}, -1), 1);
  CHECK(status.state == JobState::failed);
  CHECK(status.stop_reason == StopReason::error);
  CHECK_THAT(status.error, Catch::Contains("no candidate for m31 worked") && Catch::Contains("planted"));
}

TEST_CASE("a message survives CAF's serialiser, with an infinite time in it") {
  const actors::RunReport sent{1, {{{Outcome::cut, "slow", INFINITY}}}};
  std::vector<char> bytes;
  REQUIRE_FALSE(caf::binary_serializer(nullptr, bytes)(const_cast<actors::RunReport&>(sent)));
  actors::RunReport received;
  REQUIRE_FALSE(caf::binary_deserializer(nullptr, bytes)(received));
  CHECK(encode(received) == encode(sent));
}

}  // namespace hone::test
