#include <fmt/format.h>

#include <fmt/ranges.h>
#include <catch2/catch.hpp>
#include <regex>

#include "backend/cuda/source.h"
#include "tests/cuda/support.h"
#include "tests/fuzz/random_kernel.h"

namespace hone::test {
namespace {

const std::string pipelined = R"(
product tensor=2 warps_m=2 warps_n=2 items_m=4 items_n=4 depth=8 lanes_m=4
share tensor=2 factor=0 along_k=1 vector=4 async=1
share tensor=2 factor=1 along_k=0 vector=4 async=0
pipeline tensor=2 stages=3 group=1 resident=1)";

/// A fault sticks to the process, as on a device. So each of these is a test of its own.
std::string verdict_after(const std::string& kernel_text, const std::string& trace, const char* pattern,
                          const char* replacement) {
  const Kernel kernel = kernel_of(kernel_text);
  const LoopTree tree = tree_of(kernel, trace);
  REQUIRE(verdict_on(emulated_gpu(), kernel, tree) == "right");
  return verdict_on(emulated_gpu(), kernel, tree, {.edit = [&](const std::string& text) {
                      REQUIRE(std::regex_search(text, std::regex(pattern)));
                      return std::regex_replace(text, std::regex(pattern), replacement);
                    }});
}

}  // namespace

TEST_CASE("candidates for the workloads at odd sizes agree with the reference in emulation") {
  for (const Example& example : small_workloads(false)) require_agreement(emulated_gpu(), example, 4);
}

TEST_CASE("candidates with vectors and asynchronous copies agree with the reference in emulation") {
  for (const Example& example : small_workloads(true)) require_agreement(emulated_gpu(), example, 4);
}

TEST_CASE("fifty candidates for each workload agree with the reference in emulation", "[.long]") {
  for (const Example& example : small_workloads(false)) require_agreement(emulated_gpu(), example, 50);
}

TEST_CASE("candidates for tensor cores agree with the reference in emulation") {
  for (const Example& example : tensor_core_kernels())
    require_agreement(emulated_gpu(), example, 5, Catch::rngSeed());
}

TEST_CASE("fused attention agrees with the reference in emulation") {
  Gpu& gpu = emulated_gpu();
  for (const Example& example : attention_kernels()) {
    const Task task = task_for(example.source, gpu.device.machine);
    int fused = 0;
    for (const Candidate& candidate : sample_candidates(task, 30, Catch::rngSeed())) {
      if (fused == 4 || !std::holds_alternative<TiledAttention>(candidate.tree.gpu().launches.back().work))
        continue;
      INFO(example.name << "\n" << to_text(Trace{{}, candidate.trace.steps}) << cuda::source_of(candidate.tree));
      REQUIRE(verdict_on(gpu, task.kernel, candidate.tree,
                         {.unaligned = fused == 2, .real_values = fused % 2 == 0, .extremes = fused == 3}) ==
              "right");
      ++fused;
    }
    CAPTURE(example.name);
    CHECK(fused == 4);
  }
}

TEST_CASE("fused attention for a range agrees with the reference in emulation, at any length") {
  Source source = attention_kernels()[1].source;
  source.sizes.erase("S");
  source.ranges["S"] = {8, 200};
  const Kernel ranged = parse_kernel(source);
  const LoopTree tree = tree_of(ranged, to_text(Trace{.regimes = {{.steps = parse_trace(R"(
fuse_epilogue tensor=9 producer=8
attend tensor=9 mma=1 copy=1 warps=2 items=1 keys=32 stages=3 resident=1)")
                                                                                .steps,
                                                                   .anchor = {64}}}}));
  REQUIRE(tree.gpu().launches.size() == 1);
  for (const i64 length : {8, 33, 64, 131})
    CHECK(verdict_on(emulated_gpu(), ranged.at({length}), tree, {.real_values = true}) == "right");
}

TEST_CASE("candidates for sm_75 agree with the reference in emulation") {
  for (const Example& example : tensor_core_kernels())
    require_agreement(emulated_gpu(75), example, 2, Catch::rngSeed());
  require_agreement(emulated_gpu(), attention_kernels()[1], 3);
  const std::string rounded =
      "input X: f32[300]\noutput Y[i < 300] = bf16(X[i] / 3)\noutput Z[i < 300] = tf32(X[i] / 3)";
  require_agreement(emulated_gpu(), {"rounding", source_of(rounded)}, 2);
}

TEST_CASE("random GPU schedules of random kernels agree with the reference in emulation") {
  require_random_kernels_agree(emulated_gpu(), 40);
}

TEST_CASE("GPU schedules for a range agree with the reference in emulation, away from their anchors") {
  int launched = 0;
  for (int round = 0; round < 30; ++round) {
    Rng rng(u64{Catch::rngSeed()} * 1'000'000 + round);
    Source source = source_of(random_ranged_kernel(rng));
    const Kernel ranged = parse_kernel(source);
    source.anchor = random_sizes(ranged, rng);
    for (const Candidate& candidate :
         sample_candidates(task_for(source, emulated_gpu().device.machine), 1, round)) {
      const LoopTree tree =
          tree_of(ranged, to_text(Trace{.regimes = {{.steps = candidate.trace.steps, .anchor = source.anchor}}}));
      const SizeValues sizes = random_sizes(ranged, rng);
      INFO(source.text << fmt::format("at {}\n", fmt::join(sizes, ", ")) << cuda::source_of(tree));
      if (round % 3 == 0) REQUIRE(verdict_on(emulated_gpu(), parse_kernel(source), candidate.tree) == "right");
      REQUIRE(verdict_on(emulated_gpu(), ranged.at(sizes), tree) == "right");
      ++launched;
    }
  }
  CHECK(launched > 20);
}

TEST_CASE("every function and conversion agrees with the reference in emulation") {
  for (const char* type : {"f16", "bf16", "f32", "f64"}) {
    const std::string text = fmt::format(R"(input X: {0}[40]
output A[i < 40] = sqrt(abs(X[i])) + exp(X[i]) * log(X[i] + 4) - tanh(X[i]) + erf(X[i]) / 3 + sin(X[i]) * cos(X[i])
output B[i < 40] = sigmoid(-X[i]) + floor(X[i] * 2) + round(X[i] * 2.5) + X[i] % -0.75 + pow(X[i] + 4, 1.5)
output C[i < 40] = i8(X[i] * 100) / i8(X[39 - i] * 3) + i8(u8(X[i] * 90)) % -7 + i8(i64(X[i] < 0.5))
output D[i < 40] = {0}(tf32(f32(X[i]) / 3)) + {0}(i)
output E[] = min(k < 40) X[k])",
                                         type);
    require_agreement(emulated_gpu(), {type, source_of(text)}, 2);
  }
}

TEST_CASE("the emulator finds a missing barrier in a pipeline") {
  CHECK_THAT(verdict_after(matmul(40, 72, 64), pipelined, R"(__syncthreads\(\);)", ""),
             Catch::Contains("shared memory"));
}

TEST_CASE("the emulator finds a missing barrier in a reduction") {
  const std::string sum = "input X: f32[500]\noutput Y[] = sum(k < 500) X[k]";
  CHECK_THAT(
      verdict_after(sum, "bind tensor=1 threads=128 team=128 vector=1 unroll=1", R"(__syncthreads\(\);)", ""),
      Catch::Contains("barrier"));
}

TEST_CASE("the emulator finds a copy that is not waited for") {
  CHECK_THAT(verdict_after(matmul(40, 72, 64), pipelined, "await_copies<1>", "await_copies<2>"),
             Catch::Contains("not waited for"));
}

TEST_CASE("the emulator finds a read just beyond a tensor") {
  const std::string shift = "input X: f32[9]\noutput Y[i < 9] = pad(X[i + 1], 0)";
  CHECK_THAT(verdict_after(shift, "bind tensor=1 threads=32 team=1 vector=1 unroll=1", "< 8 ", "< 9 "),
             Catch::Contains("outside every buffer"));
}

TEST_CASE("the emulator finds two blocks that write one element") {
  const std::string copy = "input X: f32[64]\noutput Y[i < 64] = X[i]";
  CHECK_THAT(
      verdict_after(copy, "bind tensor=1 threads=32 team=1 vector=1 unroll=1", R"(t1_Y\[\w+\])", "t1_Y[thread]"),
      Catch::Contains("race on global memory"));
}

TEST_CASE("the emulator counts sectors and bank conflicts") {
  const Kernel transpose = kernel_of("input X: f32[32, 32]\noutput Y[i < 32, j < 32] = X[j, i]");
  const auto strided =
      traffic_of(transpose, tree_of(transpose, "bind tensor=1 threads=32 team=1 vector=1 unroll=1"));
  // Each of 32 warps reads four bytes of 32 sectors, and writes four whole ones.
  CHECK(strided.sectors == 32 * (32 + 4));
  CHECK(strided.unused_sector_bytes == 32 * 32 * 28);

  // A's padded rows take 48 bytes. Each sixteen threads write four of them, and so come to the first banks again.
  const Kernel product = kernel_of(matmul(16, 32, 8));
  CHECK(traffic_of(product, tree_of(product, R"(
product tensor=2 warps_m=1 warps_n=1 items_m=4 items_n=4 depth=8 lanes_m=4
share tensor=2 factor=0 along_k=1 vector=2 async=1
share tensor=2 factor=1 along_k=0 vector=4 async=1)"))
            .bank_conflicts == 4);
}

TEST_CASE("the emulator finds a vector that is not aligned") {
  const std::string copy = "input X: f32[12]\noutput Y[i < 8] = X[i]";
  CHECK_THAT(verdict_after(copy, "tile tensor=1 axis=0 sizes=4\nbind tensor=1 threads=32 team=1 vector=4 unroll=1",
                           R"(\(t0_X \+)", "(t0_X + 1 +"),
             Catch::Contains("misaligned"));
}

TEST_CASE("the emulator takes the operands of mma as they are written") {
  const std::string halves =
      "input A: f16[16, 16]\ninput B: f16[16, 16]\noutput C[i < 16, j < 16] = sum(k < 16) f32(A[i, k]) * f32(B[k, "
      "j])";
  CHECK_THAT(
      verdict_after(halves, "mma tensor=2 warps_m=1 warps_n=1 items_m=1 items_n=1 depth=16", "%5,%6", "%6,%5"),
      Catch::StartsWith("C["));
}

}  // namespace hone::test
