#include "support/process.h"
#include "trial/requests/wire.h"
#include "trial/worker/runner.h"

int main() {
  using namespace hone;
  allow_deep_recursion();
  Runner runner;
  return serve_parent([&](std::string_view request) { return encode(runner.run(decode<RunRequest>(request))); });
}
