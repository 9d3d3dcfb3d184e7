// How Hone finds a compiler that suits the driver.
#include "tests/cuda/support.h"
#include "tests/e2e/cli.h"

namespace hone::test {

TEST_CASE("the NVRTC that pip has put in an environment on the PATH is found") {
  const Cli cli;
  const std::filesystem::path folder = cli.path("venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib");
  std::filesystem::create_directories(folder);
  std::filesystem::create_directory(cli.path("venv/bin"));
  write_file(folder / "libnvrtc.so.12", "");
  const std::string path = std::getenv("PATH");
  setenv("PATH", cli.path("venv/bin").c_str(), 1);
  const std::vector<std::string> paths = cuda::nvrtc_paths(12);
  setenv("PATH", path.c_str(), 1);
  CHECK(std::filesystem::equivalent(paths.back(), folder / "libnvrtc.so.12"));
  CHECK(std::ranges::all_of(paths, [](const std::string& each) { return each.ends_with(".12"); }));
  CHECK(cuda::nvrtc_paths(13).front() == "libnvrtc.so.13");
}

TEST_CASE("code from a compiler that is newer than the driver is refused, with both versions") {
  CHECK_THROWS_WITH(cuda::LoadedProgram(emulated_gpu().device, {.release = 14}),
                    Catch::Contains("NVRTC 14") && Catch::Contains("CUDA 13"));
}

TEST_CASE("a builder takes no compiler that is newer than its driver") {
  // A real NVRTC 12 would rightly be taken.
  if (std::ranges::any_of(cuda::nvrtc_paths(12),
                          [](const std::string& path) { return dlopen(path.c_str(), RTLD_LAZY); })) {
    WARN("SKIPPED: this machine has NVRTC 12");
    return;
  }
  const Cli cli({"LD_LIBRARY_PATH=" + stand_ins, "STAND_IN_DRIVER_VERSION=12040"});
  const Finished refused = cli.run({"tune", example("dense.hone"), "--target", "cuda"});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Catch::Contains("no NVRTC that suits a driver for CUDA 12"));
}

}  // namespace hone::test
