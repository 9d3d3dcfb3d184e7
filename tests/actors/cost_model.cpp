#include <catch2/catch.hpp>
#include <future>

#include "actors/ask.h"
#include "actors/spawn.h"

namespace hone::test {

namespace {

/// Scores everything 0 until a training is swapped in, and 1 from then on. Training lasts until the test ends it.
struct SlowLearner : CostModel {
  std::vector<double> predict(const std::vector<Features>& candidates) override {
    return std::vector(candidates.size(), score);
  }
  void update(std::vector<Sample> /*samples*/) override {}
  Training begin_update(std::vector<Sample> /*samples*/) override {
    return [this]() -> Swap {
      may_finish.get_future().wait();
      return [this] { score = 1; };
    };
  }

  std::promise<void> may_finish;
  double score = 0;
};

}  // namespace

TEST_CASE("the cost model answers while it trains, and timing waits for the training") {
  using namespace actors;
  caf::actor_system_config config;
  configure(config);
  caf::actor_system system(config);
  const ExecutorActor executor = spawn_executor(system, {}, nullptr, 1);
  const auto learner = std::make_shared<SlowLearner>();
  const CostModelActor model = spawn_cost_model(system, {learner}, executor);
  const auto score = [&] { return ask<Scores>(system, model, Predict{0, {Features()}}).values.at(0); };

  ask<caf::ok_atom>(system, model, Train{});
  auto timing = std::async(std::launch::async, [&] { ask<caf::ok_atom>(system, executor, AcquireCores{true}); });
  CHECK(score() == 0);
  CHECK(timing.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout);
  learner->may_finish.set_value();
  timing.get();
  while (score() == 0) std::this_thread::yield();

  caf::anon_send_exit(model, caf::exit_reason::user_shutdown);
  caf::anon_send_exit(executor, caf::exit_reason::user_shutdown);
}

}  // namespace hone::test
