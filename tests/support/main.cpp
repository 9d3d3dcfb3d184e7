#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>

#include "support/process.h"

int main(int argc, char** argv) try {
  hone::allow_deep_recursion();
  Catch::Session session;
  // Catch2 3 would draw a seed, and a run should repeat unless it is given one.
  session.configData().rngSeed = 0;
  return session.run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
