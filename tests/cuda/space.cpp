#include <catch2/catch.hpp>

#include "backend/cuda/source.h"
#include "kernel/check/checker.h"
#include "search/policy/policy.h"
#include "search/space/mutator.h"
#include "target/gpu.h"
#include "tests/cuda/support.h"
#include "trial/worker/baseline_slice.h"

namespace hone::test {
namespace {

const std::string softmax = R"(input X: f32[8192, 4096]
let Top[i < 8192] = max(j < 4096) X[i, j]
let Exp[i < 8192, j < 4096] = exp(X[i, j] - Top[i])
let Total[i < 8192] = sum(j < 4096) Exp[i, j]
output Y[i < 8192, j < 4096] = Exp[i, j] / Total[i])";

Task large_task(const std::string& text, const std::string& architecture = "sm_90") {
  return task_for(source_of(text), typical_gpu(architecture));
}

Candidate first_candidate(const std::string& text, const std::string& architecture) {
  const Task task = large_task(text, architecture);
  const auto model = make_cost_model("prior", 1);
  return make_policy("evolutionary", task, *model, 1)->ask(1).at(0);
}

LoopTree first_choice(const std::string& text) { return first_candidate(text, "sm_90").tree; }

}  // namespace

TEST_CASE("sampling keeps within a device's threads, registers and shared memory") {
  const Task task = large_task(GENERATE(matmul(4096, 4096, 4096), softmax), GENERATE("sm_86", "sm_90"));
  Space space(task);
  Rng rng(1);
  for (int draw = 0; draw < 300; ++draw) {
    const std::optional<Candidate> candidate = draw % 2 == 0 ? space.sample(rng) : space.sample_uniformly(rng);
    REQUIRE(candidate);
    for (const Launch& launch : candidate->tree.gpu().launches) {
      REQUIRE(launch.threads <= 1024);
      REQUIRE(launch.shared_bytes <= task.target.hardware.shared_bytes);
    }
  }
}

TEST_CASE("a GPU's trace replays from its text, and its features are finite") {
  for (const Example& example : small_workloads(true)) {
    const Task task = task_for(example.source, typical_gpu("sm_80"));
    for (const Candidate& candidate : sample_candidates(task, 20)) {
      const LoopTree again = tree_of(task.kernel, to_text(candidate.trace));
      REQUIRE(cuda::source_of(again) == cuda::source_of(candidate.tree));
      const Features features = extract_features(again, estimate(again, task.target), task.target);
      REQUIRE(features.rows() == count_of(again.gpu().launches));
      REQUIRE(std::ranges::all_of(features.values, [](float value) { return std::isfinite(value); }));
    }
  }
}

TEST_CASE("a convolution is reindexed as a matrix product") {
  const Schedule schedule(kernel_of(R"(input X: f16[2, 9, 9, 16]
input F: f16[3, 3, 16, 40]
output Y[n < 2, h < 9, w < 9, o < 40] = sum(r < 3, s < 3, c < 16) f32(pad(X[n, h + r - 1, w + s - 1, c], 0)) * f32(F[r, s, c, o]))"));
  const auto product = match_gemm(schedule, 2);
  REQUIRE(product);
  CHECK(product->extents == std::array<i64, 4>{2 * 9 * 9, 40, 1, 3 * 3 * 16});
  CHECK(product->suits_tensor_cores());
  CHECK((product->operands[0].along_k && !product->operands[1].along_k));
  CHECK((product->operands[0].widest == 8 && product->operands[0].is_copy));
  CHECK(!match_gemm(Schedule(kernel_of(matmul(64, 64, 64))), 2)->suits_tensor_cores());
}

TEST_CASE("the thread-binding mutator changes a block's or a team's threads, and nothing else") {
  const Task task = large_task(softmax);
  const auto mutator = make_mutator("thread-binding")->clone();
  Rng rng(2);
  for (const Candidate& candidate : sample_candidates(task, 20)) {
    const Decisions mutated = mutator->apply(candidate.trace, rng).value();
    int changed = 0;
    for (size_t at = 0; at < mutated.size(); ++at) {
      if (mutated[at] == candidate.trace.decisions[at]) continue;
      CHECK(mutated[at].key.kind == Decision::Kind::threads);
      ++changed;
    }
    CHECK(changed == 1);
  }
  CHECK(!mutator->apply({}, rng));
}

TEST_CASE("the estimate's first choices are of the kind that an expert would write") {
  const LoopTree product = first_choice(matmul(4096, 4096, 4096));
  REQUIRE(
      (product.gpu().launches.size() == 1 && std::holds_alternative<TiledGemm>(product.gpu().launches[0].work)));
  CHECK(product.gpu().launches[0].tiling_or_default().items[0] *
            product.gpu().launches[0].tiling_or_default().items[1] >=
        48);

  const LoopTree rows = first_choice(softmax);
  REQUIRE(rows.gpu().launches.size() == 1);
  CHECK(rows.gpu().launches[0].teams_or_default().teams.team >= 128);

  const LoopTree sum = first_choice("input X: f32[8192, 4096]\noutput Y[] = sum(i < 8192, j < 4096) X[i, j]");
  REQUIRE(sum.gpu().launches.size() == 2);
  CHECK(sum.gpu().launches[0].blocks >= 128);
}

TEST_CASE("the first choices for large products have no bank conflicts, and move only whole sectors") {
  const auto [operand, widen, result] = GENERATE(table<std::string, std::string, std::string>(
      {{"f32", "f32", "f32"}, {"f32", "tf32", "f32"}, {"f16", "f32", "f16"}, {"i8", "i32", "i32"}}));
  const bool transposed = GENERATE(false, true);
  const auto product = [&](int m, int n, int k) {
    return fmt::format(
        "size M = {}, N = {}, K = {}\ninput A: {}[M, K]\ninput B: {}[{}]\n"
        "let Sum[i < M, j < N] = sum(k < K) {}(A[i, k]) * {}(B[{}])\noutput C[i < M, j < N] = {}(Sum[i, j])",
        m, n, k, operand, operand, transposed ? "N, K" : "K, N", widen, widen, transposed ? "j, k" : "k, j",
        result);
  };
  Candidate choice = first_candidate(product(4096, 4096, 4096), "sm_80");
  REQUIRE(choice.tree.gpu().launches.size() == 1);
  // One block of it, for long enough to come round its ring.
  const GemmTiling& tiling = choice.tree.gpu().launches[0].tiling_or_default();
  for (Step& step : choice.trace.steps) {
    if (step.kind == Step::Kind::pipeline) step.args[1] = 1;
  }
  const std::string steps = to_text(Trace{{}, choice.trace.steps});
  INFO(steps);
  const Kernel kernel = kernel_of(product(tiling.span(0), tiling.span(1), (tiling.stages + 1) * tiling.depth));
  const emulator::Totals traffic = traffic_of(kernel, tree_of(kernel, steps));
  CHECK(traffic.sectors > 0);
  CHECK(traffic.bank_conflicts == 0);
  CHECK(traffic.unused_sector_bytes == 0);
}

TEST_CASE("four-bit weights stay packed, and are fetched a word at a time") {
  const Task task = task_for(small_workloads(false).at(13).source, typical_gpu("sm_80"));
  REQUIRE(task.kernel.name == "dense_4bit");
  for (const Candidate& candidate : sample_candidates(task, 20)) {
    CHECK(candidate.tree.prepacked_bytes == 0);
    for (const TiledGemm* tiled : candidate.tree.gpu().launches[0].gemms())
      CHECK((tiled->gemm->operands[1].along_k && tiled->gemm->operands[1].widest == 8));
  }
}

TEST_CASE("a weight that tensor cores cannot take as it lies is repacked ahead of time") {
  const LoopTree tree = first_choice(
      "size N = 2048\ninput A: i8[N, N]\nweight B: i8[N, N]\noutput C[i < N, j < N] = sum(k < N) i32(A[i, k]) * "
      "i32(B[k, j])");
  REQUIRE(tree.gpu().launches.size() == 2);
  CHECK(tree.gpu().launches[0].ahead_of_time);
  CHECK(tree.gpu().launches[1].tiling_or_default().tiles[1].copy != Copy::registers);
}

TEST_CASE("the estimate knows whether reads coalesce") {
  const Kernel kernel = kernel_of("input X: f32[4096, 4096]\noutput Y[i < 4096] = sum(k < 4096) X[i, k]");
  const auto coalescing = [&](const std::string& team) {
    const LoopTree tree = tree_of(kernel, "bind tensor=1 threads=128 team=" + team + " vector=1 unroll=4");
    return demand_of(tree, tree.gpu().launches[0]).coalescing;
  };
  CHECK(coalescing("32") == 1);
  CHECK(coalescing("1") == 4.0 / 32);
}

TEST_CASE(
    "the baseline of a very long sum is timed by a part of it, and a wrong sum is still told from the right one") {
  const Kernel kernel = kernel_of(
      "input X: f32[16384, 4096]\nlet Squares[] = sum(i < 16384, j < 4096) X[i, j] * X[i, j]\n"
      "output Y[] = sqrt(Squares[])");
  CHECK(with_short_reductions(kernel, 65536).tensors[1].points() == 65536);

  std::vector<float> x(kernel.tensors[0].elements());
  float y = 0;
  const auto checker = fill_telling_inputs(kernel, {x.data(), nullptr, &y}, false);
  const double squares = sum_of(x, [](double value) { return value * value; });
  y = static_cast<float>(std::sqrt(squares));
  CHECK(!checker->check());
  y = static_cast<float>(std::sqrt(squares - 20));
  CHECK(checker->check());
}

TEST_CASE("indices beyond 32 bits are computed in 64") {
  const auto text_for = [](const std::string& rows) {
    const Kernel kernel =
        kernel_of("size M = " + rows + "\ninput X: i8[M, 65536]\noutput Y[i < M] = max(k < 65536) X[i, k]");
    return cuda::source_of(tree_of(kernel, to_text(plain_gpu_schedule(kernel))));
  };
  CHECK_THAT(text_for("32768"), !Catch::Contains("65536LL"));
  CHECK_THAT(text_for("32769"), Catch::Contains("65536LL"));
}

TEST_CASE("steps for a GPU are refused with their reason") {
  const std::string bind = "bind tensor=2 threads=64 team=1 vector=1 unroll=1\n";
  const std::string product = "product tensor=2 warps_m=1 warps_n=1 items_m=1 items_n=4 depth=8 lanes_m=4\n";
  const auto [trace, reason] = GENERATE_COPY(table<std::string, std::string>(
      {{"bind tensor=2 threads=48 team=1 vector=1 unroll=1", "bad-argument"},
       {"bind tensor=2 threads=2048 team=1 vector=1 unroll=1", "bad-argument"},
       {"bind tensor=2 threads=96 team=64 vector=1 unroll=1", "bad-argument"},
       {"bind tensor=2 threads=64 team=1 vector=4 unroll=1", "bad-tile"},
       {bind + product, "out-of-order"},
       {bind + "vectorize tensor=2 axis=1 lanes=4", "wrong-target"},
       {bind + "pipeline tensor=2 stages=2 group=1 resident=1", "not-a-product"},
       {"mma tensor=2 warps_m=1 warps_n=1 items_m=1 items_n=1 depth=16", "not-a-product"},
       {"fuse_rows tensor=2 rank=2", "consumer-elsewhere"},
       {product + "share tensor=2 factor=0 along_k=1 vector=4 async=1", "not-contiguous"},
       {product + "share tensor=2 factor=1 along_k=1 vector=4 async=1", "not-contiguous"},
       {product + "swizzle tensor=2 factor=2", "bad-argument"},
       {product + "gather_results tensor=2", "bad-tile"},
       {product + "repack tensor=2 factor=0", "out-of-order"},
       {"attend tensor=2 mma=1 copy=1 warps=4 items=1 keys=64 stages=2 resident=1", "not-a-softmax"},
       {product + "pipeline tensor=2 stages=2 group=3 resident=1", "bad-tile"}}));
  LoopTree tree;
  CAPTURE(trace);
  CHECK(name_of(replay(kernel_of(matmul(32, 64, 30)), parse_trace(trace), tree)) == reason);
}

}  // namespace hone::test
