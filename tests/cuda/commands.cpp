#include "tests/cuda/support.h"
#include "tests/e2e/cli.h"
#include "tests/emulator/totals.h"

namespace hone::test {
namespace {

const std::string with_stand_ins = "LD_LIBRARY_PATH=" + stand_ins;

/// It has a stage that is computed ahead of time, one in the workspace, and the name of something inside the
/// library.
constexpr const char* scaled_product = R"(input X: i32[12, 16]
weight W: i32[16, 8]
let Largest[] = max(k < 16, j < 8) W[k, j]
let Sum[i < 12, j < 8] = sum(k < 16) X[i, k] * W[k, j]
output Y[i < 12, j < 8] = Sum[11 - i, j] + Largest[])";

/// Calls on aligned and on unaligned pointers, from a thread that has no context, after its own context is reset,
/// and on a second device.
constexpr const char* caller = R"(
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include "launch.h"

static void* driver;
#define CUDA(name, ...) ((int (*)())dlsym(driver, #name))(__VA_ARGS__)
static int32_t *x, *w, *y;
static launch_plan* plan;

static void* run(void* status) {
  *(int*)status = launch_run(plan, x, y, NULL);
  return NULL;
}

static int wrong(void) {
  int32_t got[96], faults = CUDA(cuMemcpyDtoHAsync_v2, got, y, sizeof got, NULL) + CUDA(cuStreamSynchronize, NULL);
  for (int at = 0; at < 96; ++at) faults += got[at] != 16 * (11 - at / 8) * (at % 8) + 7;
  return faults + CUDA(cuMemsetD8Async, y, 0, sizeof got, NULL);
}

static void upload(int32_t* memory) {
  int32_t values[320];
  for (int at = 0; at < 320; ++at) values[at] = at < 192 ? at / 16 : at % 8;
  x = memory, w = x + 192, y = w + 128;
  CUDA(cuMemcpyHtoDAsync_v2, x, values, sizeof values, NULL);
  CUDA(cuStreamSynchronize, NULL);
}

static int call_both_ways(int32_t* memory) {
  for (int shift = 0; shift < 2; ++shift) {
    upload(memory + shift);
    int status = launch(x, w, y, NULL);
    if (status) return status;
    if (wrong()) return 10;
    plan = launch_prepare(w, NULL);
    CUDA(cuMemsetD8Async, w, 1, (size_t)512, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, run, &status);
    pthread_join(thread, NULL);
    if (status || wrong()) return 11;
    if (launch_run(plan, x, NULL, NULL) != 3 || launch_prepare(NULL, NULL)) return 12;
    launch_free(plan);
  }
  return 0;
}

static void* enter(int device) {
  void* context;
  CUDA(cuDevicePrimaryCtxRetain, &context, device);
  CUDA(cuCtxSetCurrent, context);
  int32_t* memory;
  CUDA(cuMemAlloc_v2, &memory, (size_t)2048);
  return memory;
}

/* A plan belongs to its context. All else is set up again. */
static int move_to(int device, int resets) {
  plan = launch_prepare(w, NULL);
  if (resets) CUDA(cuDevicePrimaryCtxReset_v2, device);
  upload(enter(device));
  if (launch_run(plan, x, y, NULL) != 4) return 13;
  launch_free(plan);
  return launch(x, w, y, NULL) || wrong() ? 14 : 0;
}

int main(void) {
  int32_t nothing;
  int devices;
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver || CUDA(cuInit, 0)) return launch(&nothing, &nothing, &nothing, NULL);
  CUDA(cuDeviceGetCount, &devices);
  int status = call_both_ways(enter(0));
  if (!status) upload(enter(0));
  if (!status) status = move_to(0, 1);
  return status || devices == 1 ? status : move_to(1, 0);
})";

/// Gives the calling program.
std::string tune_and_link(const Cli& cli) {
  const Json job = cli.json({"tune", cli.file("launch.hone", scaled_product), "--target", "cuda", "--trials", "8",
                             "-o", cli.path("out")});
  CHECK(job["tasks"][0]["trials"] == 8);
  CHECK(job["tasks"][0]["failed"] == Json{{"build", 0}, {"crash", 0}, {"timeout", 0}, {"wrong", 0}});
  CHECK(job["tasks"][0]["baseline_seconds"] > 0);
  CHECK_THAT(read_file(cli.path("out/launch.cu")), Catch::Contains("__global__"));
  const Finished built = run_program({"cc", "-Wall", "-Werror", cli.file("main.c", caller), "-I" + cli.path("out"),
                                      cli.path("out/liblaunch.a"), "-o", cli.path("main")});
  INFO(built.err);
  REQUIRE(built.status == 0);
  return cli.path("main");
}

}  // namespace

TEST_CASE("a kernel is tuned, exported and called through the stand-in driver") {
  const Cli cli({with_stand_ins, "STAND_IN_GPUS=2"});
  const std::string program = tune_and_link(cli);
  CHECK(run_program({program}, {with_stand_ins}).status == 0);
  CHECK(run_program({program}, {with_stand_ins, "STAND_IN_GPUS=2"}).status == 0);
  CHECK(run_program({program}, {with_stand_ins, "STAND_IN_ARCHITECTURE=80"}).status == 1);
  CHECK(run_program({program}, {with_stand_ins, "STAND_IN_GPUS=0"}).status == 1);
  const Json devices = cli.json({"status"})["devices"];
  REQUIRE(devices.size() == 3);
  CHECK(devices[2]["name"] == "cuda:1");
  CHECK_THAT(cli.json({"trials", "1"})["trials"][0]["device"], Catch::StartsWith("cuda:"));

  // Its records serve a machine that has no such device.
  cli.json({"db", "export", cli.path("records")});
  const Cli elsewhere({with_stand_ins, "STAND_IN_GPUS=0"});
  elsewhere.json({"db", "import", cli.path("records")});
  CHECK(elsewhere.json({"show", cli.path("launch.hone"), "--as", "cuda"})["text"] ==
        read_file(cli.path("out/launch.cu")));
  CHECK(elsewhere.run({"export", cli.path("launch.hone"), "--target", "cuda:sm_90", "-o", cli.path("again")})
            .status == 0);
  CHECK(elsewhere.run({"export", cli.path("launch.hone"), "--target", "cuda:sm_80", "-o", cli.path("again")})
            .status == 1);
}

TEST_CASE("on a GPU, a kernel is tuned, exported and called", "[device]") {
  if (!real_gpu()) return;
  const Cli cli;
  CHECK(run_program({tune_and_link(cli)}).status == 0);
}

TEST_CASE("with cold weights, calls are still timed in a graph, so that a launch's own time is left out") {
  const Cli cli({with_stand_ins});
  const Json job = cli.json(
      {"tune", cli.file("launch.hone", scaled_product), "--target", "cuda", "--trials", "3", "--cold-weights"});
  CHECK(job["tasks"][0]["failed"] == Json{{"build", 0}, {"crash", 0}, {"timeout", 0}, {"wrong", 0}});
  CHECK(job["tasks"][0]["best_seconds"] < emulator::host_launch_seconds);
}

TEST_CASE("a sticky error, an endless kernel or a stray write costs one trial, and a spill none") {
  const Cli cli({with_stand_ins, "STAND_IN_FAULTS=1"});
  std::filesystem::create_directory(cli.state());
  write_file(cli.state() + "/honed.toml", "builders.count = 1\ncuda.credits = 1");
  const Json job = cli.json({"tune", cli.file("product.hone", matmul(9, 20, 12)), "--target", "cuda:sm_90",
                             "--trials", "7", "--cold-cache"});
  CHECK(job["tasks"][0]["rejected"]["spills"] == 1);
  std::vector<std::string> outcomes;
  const Json trials = cli.json({"trials", "1"})["trials"];
  for (const Json& trial : trials) outcomes.push_back(trial["outcome"]);
  CHECK(outcomes == std::vector<std::string>{"ok", "ok", "crash", "cut", "wrong", "ok", "ok"});
}

TEST_CASE("with no device, tuning says why, and code can still be seen") {
  const auto [setting, cause] = GENERATE(table<std::string, std::string>(
      {{"STAND_IN_GPUS=0", "no CUDA-capable device"}, {"STAND_IN_ARCHITECTURE=70", "stand-in is sm_70"}}));
  const Cli cli({with_stand_ins, setting});
  const std::string kernel = example("dense.hone");
  const Finished refused = cli.run({"tune", kernel, "--target", "cuda"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Catch::Contains(cause) && Catch::Contains("hone sample"));
  cli.json({"submit", kernel, "--target", "cuda:sm_90"});
  CHECK(cli.json({"status", "1"})["waiting"] == "no worker has sm_90");

  CHECK_THAT(cli.run({"show", kernel, "--as", "cuda"}).out,
             Catch::StartsWith("// Never tuned") && Catch::Contains("__global__"));
  const Json files =
      cli.json({"sample", kernel, "--target", "cuda:sm_80", "--count", "2", "-o", cli.path("out")})["files"];
  CHECK(files == Json{cli.path("out/dense_0000.cu"), cli.path("out/dense_0001.cu")});
  CHECK(cli.run({"sample", kernel, "--target", "cuda:sm_35", "-o", cli.path("out")}).status == 2);
  CHECK(cli.run({"show", kernel, "--target", "cuda", "--as", "llvm"}).status == 2);
}

}  // namespace hone::test
