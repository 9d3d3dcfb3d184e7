// Stands in for both hone-builder and hone-runner, under the setting `daemon.programs`. The environment says what
// the node is like: SIMULATED_PROCESSOR, SIMULATED_MILLISECONDS for each run, and SIMULATED_FAULT if its runs fail;
// SIMULATED_GPUS, and SIMULATED_BUILD_MILLISECONDS.
#include <thread>

#include "support/process.h"
#include "target/gpu.h"
#include "tests/simulated/work.h"
#include "trial/requests/wire.h"

namespace hone::test {
namespace {

/// About that of a real candidate, since it travels with every run.
constexpr size_t object_bytes = 8 << 10;

std::string setting(const char* name, const char* otherwise) {
  return std::getenv(name) ? std::getenv(name) : otherwise;
}

std::string build(std::string_view bytes) {
  const auto request = decode<BuildRequest>(bytes);
  if (request.output == BuildRequest::Output::processor) {
    const std::string& asked = request.target.processor.name;
    const std::string name = asked.empty() ? setting("SIMULATED_PROCESSOR", "simulated") : asked;
    return encode(
        BuildResult{.processor = {"x86_64-pc-linux-gnu", name, name == "wide" ? "x86-64-v4" : "x86-64-v3"}});
  }
  if (request.output == BuildRequest::Output::gpus)
    return encode(BuildResult{.cuda = {std::vector(std::stoi(setting("SIMULATED_GPUS", "0")), typical_gpu("sm_90")),
                                       "none is simulated", ""}});
  std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(setting("SIMULATED_BUILD_MILLISECONDS", "0"))));
  BuildResult result = simulate(request);
  result.artifact.object.assign(object_bytes, 'x');
  return encode(result);
}

std::string run(std::string_view bytes) {
  std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(setting("SIMULATED_MILLISECONDS", "2"))));
  RunResult result = simulate(decode<RunRequest>(bytes));
  if (const std::string fault = setting("SIMULATED_FAULT", ""); !fault.empty())
    result.measurements = {{Outcome::wrong, fault, INFINITY}};
  return encode(result);
}

}  // namespace
}  // namespace hone::test

int main(int /*argc*/, char** argv) try {
  return hone::serve_parent(std::string_view(argv[0]).ends_with("hone-runner") ? hone::test::run
                                                                               : hone::test::build);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
