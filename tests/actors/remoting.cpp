#include "actors/remoting.h"

#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>

#include <catch2/catch.hpp>

namespace hone::test {

TEST_CASE("a worker whose connection ends before its actors are reached is reported") {
  const auto log = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(1);
  const std::shared_ptr<spdlog::logger> usual = spdlog::default_logger();
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("test", log));
  {
    caf::actor_system_config config;
    actors::configure(config);
    actors::configure_remoting(config);
    caf::actor_system system(config);
    actors::adopt_executor(system, {}, {1, {.node = "lost-worker"}});
  }
  spdlog::set_default_logger(usual);
  REQUIRE(log->last_formatted().size() == 1);
  CHECK_THAT(log->last_formatted()[0], Catch::Contains("lost-worker was admitted, but gets no work"));
}

}  // namespace hone::test
