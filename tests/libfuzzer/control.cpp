#include <spdlog/spdlog.h>

#include "actors/commands.h"
#include "actors/node.h"
#include "service/control/protocol.h"

namespace {

/// With no device, the jobs that it is given only wait.
hone::actors::Node& fuzzed_node() {
  spdlog::set_level(spdlog::level::off);
  static auto* const node = [] {
    auto* config = new caf::actor_system_config;
    hone::actors::configure(*config);
    return new hone::actors::Node(
        *new caf::actor_system(*config),
        {.programs = HONE_BINARY_DIR "/simulated", .queued_jobs = 20, .builders = 1, .device = false}, ":memory:");
  }();
  return *node;
}

}  // namespace

/// Carries out a request. One that is given as JSON is packed first, since text mutates into far more valid ones.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  using namespace hone;
  try {
    const std::string text(bytes, size);
    Json request = control::unpack(text.starts_with('{') ? control::pack(Json::parse(text)) : text);
    // These two would only make the run slow.
    request.erase("wait");
    if (request.contains("count") && request["count"] > 2) request["count"] = 2;
    control::pack(actors::execute(fuzzed_node(), request.at("command"), request));
  } catch (const std::exception&) {
    return 0;
  }
  return 0;
}
