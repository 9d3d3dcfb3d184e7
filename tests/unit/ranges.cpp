#include <fmt/format.h>
#include <catch2/catch.hpp>

#include "kernel/anchors.h"
#include "schedule/balance.h"
#include "search/space/space.h"
#include "service/tuning/anchor_tasks.h"
#include "service/tuning/regimes.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

const std::string dense = R"(size M = 1..512
input X: f32[M, 64]
weight W: f32[64, 96]
output Y[i < M, j < 96] = sum(k < 64) X[i, k] * W[k, j])";

std::string regime(int from, int anchor, int rows, int columns) {
  return fmt::format(
      "regime from={} anchor={}\ntile tensor=2 axis=0 sizes={}\ntile tensor=2 axis=1 sizes={}\n"
      "vectorize tensor=2 axis=1 lanes=8\npack tensor=2 operand=1 depth=hoisted\n",
      from, anchor, rows, columns);
}

}  // namespace

TEST_CASE("a range gives a size to each call, and sizes that are computed from it follow") {
  const Kernel kernel = kernel_of(
      "size H = 3..20, O = (H - 3) / 2 + 1\ninput X: f32[H]\noutput Y[i < O] = sum(k < 3) X[2*i + k] / H");
  REQUIRE(kernel.sizes.size() == 1);
  CHECK(kernel.tensors[1].shape == std::vector<i64>{9});
  CHECK(kernel.at({7}).tensors[1].shape == std::vector<i64>{3});
  CHECK(kernel.at({7}).key() != kernel.at({8}).key());
  CHECK(kernel.at({20}).key() != kernel.key());
}

TEST_CASE("a caller gives a size a range, or takes its range away") {
  CHECK(parse_kernel({"k", dense, {{"M", 5}}}).sizes.empty());
  CHECK(parse_kernel({"k", dense, {}, {{"M", {2, 9}}}}).tensors[0].shape == std::vector<i64>{9, 64});
}

TEST_CASE("what is wrong at some sizes of a range is refused") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"size S = 1..9\ninput X: f32[S]\noutput Y[i < S] = X[i + 1]", "runs from 1 to S, outside 0 to S - 1"},
      {"size S = 1..9\ninput X: f32[S]\noutput Y[i < 2] = X[i]", "outside 0 to S - 1"},
      {"size S = 2..9\ninput X: f32[S]\noutput Y[i < (S + 1) / 2] = X[2*i + 1]", "outside 0 to S - 1"},
      {"size S = 1..9, T = 1..9\ninput X: f32[S]\noutput Y[i < T] = X[i]", "outside 0 to S - 1"},
      {"size S = 1..9\ninput X: f32[S - 1]", "can be 0"},
      {"size S = 0..9", "is 0..9"},
      {"size S = 9..3", "is 9..3"},
      {"size S = 1..9, T = 1..S", "fixed sizes"},
      {"size S = 1..9\nweight W: f32[S]", "make it an input"},
      {"size S = 1..9\ninput X: f32[90 / S]", "divided by constants"},
      {"size S = 1..300\ninput X: i8[S]\noutput Y[i < S] = X[i] + S", "300 does not fit in i8"},
  }));
  CHECK_THROWS_WITH(kernel_of(text), Catch::Contains(cause));
}

TEST_CASE("a read is proved inside over a range of any length") {
  CHECK_NOTHROW(
      kernel_of("size S = 5..1000000000\ninput X: u8[S]\noutput Y[i < (S - 5) / 3 + 1] = max(k < 5) X[3*i + k]"));
  CHECK_NOTHROW(
      kernel_of("size A = 1..9999, B = 1..9999\ninput X: u8[A * B]\noutput Y[i < A, j < B] = X[i * B + j]"));
}

TEST_CASE("a formula of sizes is bounded by its true extremes, however often it is asked about") {
  const i64 low = GENERATE(160, 163);
  const Index side = Var{-1, 321, low};
  const Index batch = Var{-2, 17, 1};
  for (const Index& formula : {batch * ((side + 3) / 4) * (side / 2), side - (side + 3) / 4 * 4,
                               side / 2 - side / 3, batch * (side / 8) - batch * (side / 16), 5 - side / 7}) {
    Interval seen{INT64_MAX, INT64_MIN};
    for_each_point({{-1, 321, low}, {-2, 17, 1}}, [&](const auto& value_of) {
      seen = {std::min(seen.low, formula.evaluate(value_of)), std::max(seen.high, formula.evaluate(value_of))};
    });
    for (int time = 0; time < 2; ++time) {
      CHECK(bounds_over_range(formula).low == seen.low);
      CHECK(bounds_over_range(formula).high == seen.high);
    }
  }
}

TEST_CASE("padding along a range is always copied where each element is read many times") {
  const int channels = GENERATE(1, 64);
  const Task task{kernel_of(fmt::format(R"(size S = 8..90
input X: f32[S]
weight W: f32[3, {0}]
output Y[i < S, c < {0}] = sum(k < 3) pad(X[i + k - 1], 0) * W[k, c])",
                                        channels))
                      .at({30}),
                  fixed_target()};
  Space space(task);
  Rng rng(1);
  int guarded = 0;
  for (int draw = 0; draw < 40; ++draw) {
    if (const std::optional<Candidate> drawn = space.sample(rng))
      guarded += std::ranges::count(drawn->trace.steps, Step::Kind::stage_padding, &Step::kind) == 0 ? 1 : 0;
  }
  CHECK((guarded > 0) == (channels == 1));
}

TEST_CASE("threads share the reading of cold weights, even for a single row") {
  Schedule schedule(kernel_of(dense).at({128}));
  REQUIRE(hone::apply(schedule, parse_trace("tile tensor=2 axis=0 sizes=1\ntile tensor=2 axis=1 sizes=16").steps) ==
          Rejection::none);
  CHECK(loops_to_share(schedule.stages[2], 2) == 1);
  CHECK(loops_to_share(schedule.stages[2], 2, true) == 2);
}

TEST_CASE("no step assumes that a size divides") {
  const std::string split = "split_axis tensor=1 axis=0 factor=4";
  LoopTree tree;
  CHECK(replay(kernel_of("size S = 1..16\ninput X: f32[S]\noutput Y[i < S] = X[i]"), parse_trace(split), tree) ==
        Rejection::bad_tile);
  CHECK(replay(kernel_of("size S = 1..16\ninput X: f32[4*S]\noutput Y[i < 4*S] = X[i]"), parse_trace(split),
               tree) == Rejection::none);
}

TEST_CASE("regimes with different tiles share one packed copy of a weight") {
  const Kernel kernel = kernel_of(dense);
  const LoopTree tree = tree_of(kernel, regime(0, 1, 1, 48) + regime(4, 100, 6, 16));
  CHECK(tree.prepacked_bytes == kernel.tensors[1].bytes());
  CHECK_THAT(to_text(tree), Catch::Contains("When M is at least 4"));
  LoopTree refused;
  CHECK(replay(kernel, parse_trace(regime(0, 1, 1, 48) + "regime from=4 anchor=9"), refused) ==
        Rejection::operand_unavailable);
  CHECK(replay(kernel, parse_trace(regime(0, 513, 1, 48)), refused) == Rejection::bad_argument);
}

TEST_CASE("anchors start at one row and spread over the range, unless typical values are given") {
  const Kernel kernel = kernel_of(dense);
  CHECK(anchors_of(kernel.sizes, {}) == std::vector<SizeValues>{{1}, {12}, {58}, {274}});
  CHECK(anchors_of(kernel.sizes, {{"M", {128, 16}}}) == std::vector<SizeValues>{{16}, {128}});
  CHECK(anchors_of({{"H", {160, 320}}}, {}).size() == 1);
  CHECK_THROWS_WITH(anchors_of(kernel.sizes, {{"M", {513}}}), Catch::Contains("outside 1..512"));
  CHECK(sizes_at_edges(kernel, {37}) == std::vector<SizeValues>{{1}, {36}, {37}, {512}});
}

TEST_CASE("larger anchors are left out once a call is long and its rows have outgrown the cache") {
  const auto last_anchor = [](int terms) {
    const Kernel kernel = kernel_of(fmt::format(R"(size M = 1..512, K = {}
input X: f32[M, K]
weight W: f32[K, 768]
output Y[i < M, j < 768] = sum(k < K) X[i, k] * W[k, j])",
                                                terms));
    JobPlan plan;
    plan.spec.sources.resize(1);
    plan.tasks.push_back({kernel, {}});
    return with_anchor_tasks(plan).tasks.back().kernel.anchor;
  };
  CHECK(last_anchor(3072) == SizeValues{274});
  CHECK(last_anchor(12288) == SizeValues{58});
}

TEST_CASE("a regime is kept only where it pays, and only with the others' layout of the weights") {
  const std::vector<double> weights(4, 1);
  const SurveyedTimes small{7, {1, 2, 6, 12}};
  const SurveyedTimes large{7, {2, 2.02, 4, 8}};
  CHECK(choose_regimes({small, large, {7, {3, 3, 3.95, 9}}}, weights, true) == std::vector{0, 0, 1, 1});
  CHECK(choose_regimes({small, {8, large.seconds}}, weights, true) == std::vector{1, 1, 1, 1});
  CHECK(choose_regimes({small, large}, {4, 1, 1, 1}, false) == std::vector{0, 0, 0, 0});
}

}  // namespace hone::test
