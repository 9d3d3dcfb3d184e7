#include "service/tuning/session.h"

#include <catch2/catch.hpp>

#include "search/cost/roofline.h"
#include "service/tuning/finals.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

Session session_of(JobSpec spec) {
  spec.sources = {source_of(matmul(10, 10, 10))};
  const Target target = fixed_target();
  const JobPlan plan =
      make_plan(std::move(spec), target.processor, make_machine(target.processor, target.hardware));
  return {plan, initial_status(1, plan)};
}

/// Program 1 takes 1 ms, and leads. The others are timed beside it, while it has these medians.
void search(Session& session, const std::vector<double>& medians) {
  u64 program = 1;
  REQUIRE(session.next_round(1, 0));
  session.record_trial(0, {{}, program}, {{program}}, {.seconds = 1e-3}, 0);
  for (const double median : medians) {
    REQUIRE(session.next_round(1, 0));
    ++program;
    session.record_trial(0, {{}, program}, {{program}, {1}},
                         {.seconds = 2e-3, .best_so_far_seconds = 1e-3, .best_so_far_median = median}, 0);
  }
}

}  // namespace

TEST_CASE("finals in a slow spell do not inflate the reported time") {
  const auto [in_finals, reported] = GENERATE(std::pair(1.5e-3, 1.02e-3), std::pair(1.01e-3, 1.01e-3));
  Session session = session_of({.trials = 100});
  search(session, {1.4e-3, 1.04e-3, 1.02e-3, 1.3e-3, 1.05e-3, 1.6e-3});
  Finals finals(session, {});
  REQUIRE(std::holds_alternative<Finals::Run>(finals.next(1)));
  const std::vector<Record> changed = finals.record_run(0, {{{.seconds = in_finals}}}, 1);
  CHECK(changed.at(0).confirmed_seconds == Approx(reported));
  CHECK(session.status().tasks[0].best_seconds == Approx(reported));
}

TEST_CASE("the finals of a job that is cancelled early are short, whatever its budget") {
  Session session = session_of({.seconds = 36'000});
  search(session, {});
  CHECK(std::get<Finals::Run>(Finals(session, {}).next(2)).request.budget_seconds < 1);
}

TEST_CASE("a search stops at the roofline only if it has no budget") {
  const auto stop_reason = [](const JobSpec& spec, double share_of_peak) {
    Session session = session_of(spec);
    session.record_peak(1000 / 1e-3 / share_of_peak);
    search(session, {});
    return session.stop_reason(1);
  };
  CHECK(stop_reason({}, 0.98) == StopReason::converged);
  CHECK(stop_reason({}, 0.9) == StopReason::none);
  CHECK(stop_reason({.seconds = 10}, 0.98) == StopReason::none);
}

TEST_CASE("the gradient scheduler spends its trials where the job can gain most") {
  std::vector<TaskStatus> tasks(4, {.trials = 1, .best_seconds = 1e-3});
  tasks[1].calls = 6;
  tasks[2].calls = 6;
  const std::array rooflines{0.0, 0.0, 0.99e-3, 0.0};
  const bool by_gradient = GENERATE(true, false);
  TaskScheduler scheduler(by_gradient ? "gradient" : "round-robin", true);
  for (int round = 0; round < 1000; ++round) {
    std::vector<TaskScheduler::Outlook> open;
    open.reserve(tasks.size());
    for (int task = 0; task < 4; ++task)
      open.push_back({task, &tasks[task], rooflines[task], task == 3 ? tasks[3].trials : 0});
    TaskStatus& chosen = tasks[scheduler.next(open, 2)];
    chosen.trials += 2;
    chosen.tuning_seconds += 0.04;
  }
  if (by_gradient) {
    CHECK(tasks[1].trials == Approx(6 * tasks[0].trials).epsilon(0.1));
    CHECK(tasks[2].trials < tasks[0].trials / 4);
    CHECK(tasks[3].trials < tasks[0].trials / 2);
  } else {
    for (const TaskStatus& task : tasks) CHECK(task.trials == Approx(500).margin(10));
  }
}

TEST_CASE("a dear first trial does not starve a task, and a tiny one is tuned only for its own sake") {
  std::vector<TaskStatus> tasks(3, {.trials = 1, .best_seconds = 1e-3});
  tasks[1].tuning_seconds = 5;
  tasks[2].best_seconds = 1e-7;
  const bool for_model = GENERATE(true, false);
  TaskScheduler scheduler("gradient", for_model);
  const std::vector<TaskScheduler::Outlook> open{{0, &tasks.front()}, {1, &tasks[1]}, {2, &tasks.back()}};
  for (int round = 0; round < 1000; ++round) {
    TaskStatus& chosen = tasks[scheduler.next(open, 2)];
    chosen.trials += 2;
    chosen.tuning_seconds += 0.04;
  }
  CHECK(tasks[1].tuning_seconds == Approx(tasks[0].tuning_seconds).epsilon(0.05));
  CHECK((tasks[2].trials == 1) == for_model);
}

TEST_CASE("a task borrows a new leader of one with the same reductions") {
  const std::string with_epilogue =
      "input X: f32[8, 8]\nlet P[i < 8, j < 8] = sum(k < 8) X[i, k] * X[k, j]\n"
      "input B: f32[8]\noutput Y[i < 8, j < 8] = P[i, j] + B[j]";
  Seeding seeding({{kernel_of(matmul(9, 9, 9))},
                   {kernel_of(with_epilogue)},
                   {kernel_of("input X: f32[8]\noutput Y[] = sum(i < 8) X[i]")}});
  TimedCandidate best_so_far{{{{{Decision::Kind::vector_axis, 2}, 1}}}, {.program = 7}};
  const auto best_of = [&](int task) { return task == 0 ? &best_so_far : nullptr; };
  CHECK(seeding.next(1, 1, best_of) == Trace{{{{Decision::Kind::vector_axis, 3}, 1}}});
  CHECK_FALSE(seeding.next(1, 50, best_of));
  CHECK_FALSE(seeding.next(2, 50, best_of));
  best_so_far.artifact.program = 8;
  CHECK(seeding.next(1, 50, best_of));
}

TEST_CASE("a model's weights are cold only if they crowd the last cache") {
  const Target target = fixed_target();
  const auto key_for = [&](i64 weight_bytes, const std::string& role) {
    const JobSpec spec{.sources = {source_of(role + " W: f32[8]\noutput Y[i < 8] = W[i]")},
                       .model = {{"/m.onnx", {}, weight_bytes}}};
    return make_plan(spec, target.processor, make_machine(target.processor, target.hardware))
        .key_of(0)
        .processor_text();
  };
  CHECK(key_for(target.hardware.l3_bytes, "weight") == target.identity() + ", cold weights");
  CHECK(key_for(target.hardware.l3_bytes, "input") == target.identity());
  CHECK(key_for(target.hardware.l3_bytes / 4, "weight") == target.identity());
}

TEST_CASE("the roofline counts only the arithmetic that no schedule avoids") {
  const auto least = [](const std::string& text) { return least_operations(kernel_of(text)); };
  CHECK(least(matmul(3, 5, 7)) == 105);
  CHECK(least("input X: f64[8]\noutput Y[] = sum(i < 8) X[i]") == 16);
  CHECK(least("input X: f32[8]\noutput Y[] = sum(i < 16) pad(X[i], 0)") == Approx(8).epsilon(0.05));
  CHECK(least("input X: f32[8]\nlet P[i < 16] = pad(X[i], 0)\noutput Y[] = sum(i < 16) P[i]") == 0);
  CHECK(least("input X: f32[8]\nweight W: f32[8]\nlet S[] = sum(i < 8) W[i]\noutput Y[i < 8] = X[i] * S[]") == 0);
  CHECK(least("input X: f32[8]\nlet Unused[] = sum(i < 8) X[i]\noutput Y[] = X[0]") == 0);
}

TEST_CASE("the probe of the peak does the work that it claims, on all threads") {
  Target target = fixed_target();
  target.threads = GENERATE(1, 3);
  const PeakProbe probe = peak_probe(target);
  const Kernel kernel = parse_kernel(probe.source);
  LoopTree tree;
  REQUIRE(replay(kernel, probe.trace, tree) == Rejection::none);
  CHECK(kernel.flop() == 2 * probe.operations);
  CHECK(tree.is_parallel() == (target.threads > 1));
}

TEST_CASE("a job warns if its cores were often taken") {
  const int disturbed = GENERATE(0, 2);
  Session session = session_of({.trials = 100});
  for (u64 program = 1; program < 10; ++program) {
    REQUIRE(session.next_round(1, 0));
    session.record_trial(0, {{}, program}, {{program}}, {.seconds = 1e-3, .turns = 4, .disturbed_turns = disturbed},
                         0);
  }
  session.end(StopReason::trials, "", 1);
  CHECK(session.status().warnings.empty() == (disturbed == 0));
}

TEST_CASE("a slice wins only once it has been built and checked whole") {
  Session session = session_of({.seconds = 10});
  REQUIRE(session.next_round(1, 0));
  session.record_trial(0, {{}, 1}, {{.program = 1, .fraction = 0.01}}, {.seconds = 0.4, .checked = false}, 0);
  CHECK((session.status().tasks[0].sliced == 1 && session.status().tasks[0].unchecked == 0));
  Finals finals(session, {});
  CHECK(std::get<Finals::Builds>(finals.next(7)).at(0).request.longest_whole_seconds == 0);
  finals.record_whole(0, 1, {.artifact = {.program = 1}});

  const RunRequest request = std::get<Finals::Run>(finals.next(7)).request;
  CHECK((request.first_check && !request.artifacts.at(0).is_slice()));
  const Record winner = finals.record_run(0, {{{.seconds = 0.5}}}, 8).at(0);
  CHECK((winner.checked && winner.confirmed_seconds == 0.5));
}

TEST_CASE("finals that were held up throughout give way to the search's samples, which are stored with them") {
  Session session = session_of({.trials = 100});
  search(session, {1.02e-3, 1.02e-3, 1.02e-3, 1.02e-3});
  Finals finals(session, {});
  REQUIRE(std::holds_alternative<Finals::Run>(finals.next(1)));
  Record winner = finals.record_run(0, {{{.seconds = 30e-3, .times = {30e-3}}}}, 1).at(0);
  CHECK(winner.confirmed_seconds == Approx(1.02e-3));
  CHECK_FALSE(heal(winner));
}

}  // namespace hone::test
