#include "support/process.h"
#include "trial/requests/wire.h"
#include "trial/worker/builder.h"

int main() {
  using namespace hone;
  allow_deep_recursion();
  Builder builder;
  return serve_parent(
      [&](std::string_view request) { return encode(builder.build(decode<BuildRequest>(request))); });
}
