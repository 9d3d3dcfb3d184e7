#include "tests/e2e/cli.h"

namespace hone::test {
namespace {

/// Calls from four threads at once, on pointers that are only aligned for their elements.
constexpr const char* concurrent_caller = R"(
#include <pthread.h>
#include <stdlib.h>
#include "rows.h"

enum { M = 67, N = 301 };
static rows_plan* plan;

static void* call_often(void* faults) {
  int* x = (int*)malloc(4 * (M * N + 1)) + 1;
  int* y = (int*)malloc(4 * (M * N + 1)) + 1;
  for (int round = 0; round < 30; ++round) {
    const int value = rand() % 100;
    for (int i = 0; i < M * N; ++i) x[i] = value + i / N;
    *(int*)faults += rows_run(plan, x, y);
    for (int i = 0; i < M * N; ++i) *(int*)faults += y[i] != (N * x[i] + x[i]) * (i % N);
  }
  return NULL;
}

int main(void) {
  int scale[N], faults[4] = {0};
  for (int j = 0; j < N; ++j) scale[j] = j;
  plan = rows_prepare(scale);
  for (int j = 0; j < N; ++j) scale[j] = -1;
  pthread_t threads[4];
  for (int t = 0; t < 4; ++t) pthread_create(&threads[t], NULL, call_often, &faults[t]);
  for (int t = 0; t < 4; ++t) pthread_join(threads[t], NULL);
  const int refusal = rows_run(plan, NULL, NULL);
  rows_free(plan);
  return faults[0] || faults[1] || faults[2] || faults[3] || refusal != 3;
})";

void compile(std::vector<std::string> words) {
  words.insert(words.begin(), {"cc", "-Wall", "-Wextra", "-Werror"});
  const Finished finished = run_program(words);
  INFO(finished.err);
  REQUIRE(finished.status == 0);
}

}  // namespace

TEST_CASE("the C example links the static library and agrees with it") {
  const Cli cli;
  CHECK(cli.run({"export", example("dense.hone"), "-o", cli.path("out")}).status == 1);
  cli.json({"tune", example("dense.hone"), "--trials", "8"});
  cli.json({"stop"});
  CHECK(cli.json({"export", example("dense.hone"), "-o", cli.path("out")})["files"].size() == 5);
  compile({example("use_dense.c"), "-I", cli.path("out"), cli.path("out/libdense.a"), "-fopenmp", "-lm", "-o",
           cli.path("use")});
  CHECK_THAT(run_program({cli.path("use")}, {"OMP_NUM_THREADS=1"}).out,
             Catch::StartsWith("status 0, 0 wrong elements"));
#ifdef __x86_64__
  // An emulated processor from before SSE4.
  const Finished old = run_program({"qemu-x86_64", "-cpu", "Conroe", cli.path("use")});
  CHECK(old.status == 1);
  CHECK_THAT(old.err, Catch::Contains("dense_prepare failed"));
#endif
}

TEST_CASE("a shared library is right from several threads, with any thread count") {
  const Cli cli;
  const std::string kernel = cli.file("rows.hone", R"(
    input int: i32[67, 301]
    weight EOF: i32[301]
    let Total[i < 67] = sum(j < 301) int[i, j]
    output Y[i < 67, j < 301] = (Total[i] + int[i, j]) * EOF[j])");
  cli.json({"tune", kernel, "--threads", "3", "--trials", GENERATE("1", "10"), "-o", cli.path("")});
  compile({cli.file("caller.c", concurrent_caller), "-L", cli.path(""), "-lrows", "-pthread", "-o",
           cli.path("caller")});
  for (const std::string threads : {"1", "2", "7"}) {
    CHECK(run_program({cli.path("caller")}, {"OMP_NUM_THREADS=" + threads, "LD_LIBRARY_PATH=" + cli.path("")})
              .status == 0);
  }
  const std::string needed = run_program({"readelf", "--dynamic", cli.path("librows.so")}).out;
  CHECK_THAT(needed, Catch::Contains("libc.so") && !Catch::Contains("LLVM") && !Catch::Contains("libstdc++"));
}

TEST_CASE("the suite's own plain C agrees with exported libraries") {
  const Finished suite = run_program({"python3", "-B", std::string(HONE_SOURCE_DIR) + "/benchmarks/main.py",
                                      "--hone", sibling_program("hone"), "--trials", "6", "GRP-1", "T2D-3", "SFM-0",
                                      example("layer_norm.hone")});
  INFO(suite.out << suite.err);
  CHECK(suite.status == 0);
  CHECK_THAT(suite.out, Catch::Contains("4 passed, 0 failed"));
}

}  // namespace hone::test
