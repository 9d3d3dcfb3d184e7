#include <catch2/catch.hpp>
#include <cmath>
#include <set>

#include "backend/common/version.h"
#include "service/tuning/preload.h"
#include "service/tuning/ranking.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

/// Remembers what it is trained on.
class RecordingModel : public CostModel {
 public:
  std::vector<double> predict(const std::vector<Features>& candidates) override {
    return std::vector<double>(candidates.size());
  }
  void update(std::vector<Sample> samples) override {
    for (const Sample& sample : samples) seconds.push_back(sample.seconds);
  }

  std::vector<double> seconds;
};

TimedCandidate candidate(u64 program, double seconds) { return {{}, {program}, seconds}; }

}  // namespace

TEST_CASE("a policy gives full rounds of new programs, whatever order results come in") {
  const Task task{kernel_of(matmul(37, 50, 41)), fixed_target()};
  const auto model = make_cost_model("xgboost", 1);
  const auto policy = make_policy(GENERATE(from_range(strategy_names)), task, *model, 1);
  Rng rng(1);
  std::set<u64> programs;
  std::vector<Observation> held_back;
  for (int round = 0; round < 12; ++round) {
    for (const Candidate& candidate : policy->ask(5)) {
      programs.insert(candidate.hash);
      held_back.push_back({candidate.trace, rng.chance(0.2) ? Outcome::crash : Outcome::ok, rng.unit()});
    }
    std::ranges::shuffle(held_back, rng.engine());
    CHECK(policy->tell({held_back.end() - 4, held_back.end()}) == 4);
    held_back.resize(held_back.size() - 3);
  }
  CHECK(programs.size() == 60);
}

TEST_CASE("a small space runs out") {
  const Task task{kernel_of("input X: f32[]\noutput Y[] = X[] + 1"), fixed_target()};
  RecordingModel model;
  const auto policy = make_policy(GENERATE(from_range(strategy_names)), task, model, 1);
  CHECK(policy->ask(4).size() == 1);
  CHECK(policy->ask(4).empty());
}

TEST_CASE("evolution learns a cost that the analytic estimate does not know, and beats random search") {
  const Task task{kernel_of(matmul(96, 96, 96)), fixed_target()};
  const auto search = [&](std::string_view strategy) {
    const auto model = make_cost_model("xgboost", 1);
    const auto policy = make_policy(strategy, task, *model, 1);
    double best = INFINITY;
    for (int round = 0; round < 25; ++round) {
      std::vector<Observation> results;
      for (const Candidate& candidate : policy->ask(6)) {
        const bool lucky = std::ranges::any_of(candidate.tree.cpu().nests,
                                               [](const Nest& nest) { return nest.chunks_per_thread == 2; });
        results.push_back(
            {candidate.trace, Outcome::ok, estimate(candidate.tree, task.target).cycles * (lucky ? 0.6 : 1)});
        best = std::min(best, results.back().seconds);
      }
      policy->tell(results);
    }
    return best;
  };
  CHECK(search("evolutionary") < 0.9 * search("random"));
}

TEST_CASE("breeding finds a chain of stages a schedule that the model likes better than any that screening finds") {
  const Task task{kernel_of(R"(input X: f32[300, 40]
weight U: f32[40, 200]
weight D: f32[200, 40]
let H[i < 300, j < 200] = sum(k < 40) X[i, k] * U[k, j]
let G[i < 300, j < 200] = H[i, j] * sigmoid(H[i, j])
output Y[i < 300, j < 40] = sum(k < 200) G[i, k] * D[k, j])"),
                  fixed_target()};
  const auto score_of = [&](std::string_view strategy) {
    const auto model = make_cost_model("trained", 1);
    return sum_of(std::array{1, 2, 3, 4},
                  [&](int seed) { return make_policy(strategy, task, *model, seed)->ask(1).at(0).score.value(); });
  };
  CHECK(score_of("evolutionary") > score_of("screening"));
}

TEST_CASE("preloading keeps this workload's records, trains on those that worked, and repeats none") {
  const Task task{kernel_of(matmul(37, 50, 41)), fixed_target()};
  RecordingModel model;
  const std::vector<Candidate> known = make_policy("replay-trace", task, model, 7)->ask(5);
  const RecordKey key{task.kernel.key(), "here", 2, false};
  const auto record = [&](int which, Outcome outcome, double seconds) {
    return Record{.key = key,
                  .codegen = codegen_version,
                  .trace = to_text(known[which].trace),
                  .outcome = outcome,
                  .seconds = seconds};
  };
  std::vector<Record> records{record(0, Outcome::ok, 1), record(1, Outcome::wrong, 2), record(2, Outcome::ok, 3),
                              record(3, Outcome::ok, 4), record(4, Outcome::ok, 5)};
  records[2].key.machine = "elsewhere";
  records[3].key.workload = "another";
  records[4].codegen = codegen_version + 1;

  PreloadRecords preload(key, records);
  const auto evolving = make_policy("evolutionary", task, model, 7);
  preload.before_search(*evolving);
  CHECK(preload.loaded() == 3);
  CHECK(model.seconds == std::vector{1.0});

  // With the same seed, it would propose the same five again.
  const auto sampling = make_policy("replay-trace", task, model, 7);
  preload.before_search(*sampling);
  std::vector<u64> proposed;
  for (const Candidate& candidate : sampling->ask(3)) proposed.push_back(candidate.hash);
  CHECK(proposed == std::vector{known[4].hash, known[2].hash, known[3].hash});
}

TEST_CASE("a slow spell of the machine neither hides a better candidate nor crowns a worse one") {
  Ranking ranking;
  ranking.enter(candidate(1, 1.0), 0, 0);
  CHECK(ranking.enter(candidate(2, 1.54), 1, 1.4) == Approx(1.1));
  CHECK(ranking.best_so_far()->artifact.program == 1);
  CHECK(ranking.enter(candidate(3, 1.26), 1, 1.4) == Approx(0.9));
  CHECK(ranking.best_so_far()->artifact.program == 3);
  // Now the machine is faster than ever, and this one only seems better.
  CHECK(ranking.enter(candidate(4, 0.84), 3, 0.8) == Approx(0.84));
  CHECK(ranking.best_so_far()->artifact.program == 3);
}

TEST_CASE("a gain that a leader's time was corrected for is not counted again") {
  Ranking ranking;
  ranking.enter(candidate(1, 1.0), 0, 0);
  ranking.enter(candidate(2, 1.2), 1, 1.5);
  ranking.enter(candidate(3, 2.0), 2, 0.8);
  CHECK(ranking.best_so_far()->seconds == Approx(0.8));
}

TEST_CASE("however the cores are taken away, no time falls far below what was measured") {
  Rng rng(GENERATE(1, 2, 3));
  const auto timed = [&](double seconds) { return rng.chance(0.4) ? seconds + 4e-3 * (1 + rng.unit()) : seconds; };
  Ranking ranking;
  std::map<u64, double> truth;
  for (u64 program = 1; program < 300; ++program) {
    const u64 best_so_far = ranking.best_so_far() ? ranking.best_so_far()->artifact.program : 0;
    truth[program] = 8e-6 * (1 + rng.unit());
    const double measured = timed(truth[program]);
    REQUIRE(ranking.enter(candidate(program, measured), best_so_far,
                          best_so_far != 0 ? timed(truth[best_so_far]) : 0) > measured / 2);
    REQUIRE(std::min(ranking.best_so_far()->seconds, ranking.least_measured()) > 4e-6);
  }
}

TEST_CASE("a champion's stored time gives way to what it is seen to do") {
  Ranking ranking;
  ranking.enter_stored_best({{}, {1}, 1e-9, true});
  CHECK(ranking.enter(candidate(2, 6e-6), 1, 8e-6) == Approx(6e-6));
  CHECK(ranking.best_so_far()->artifact.program == 2);
}

}  // namespace hone::test
