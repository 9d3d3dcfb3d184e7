#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>

#include "support/process.h"

int main(int argc, char** argv) try {
  hone::allow_deep_recursion();
  return Catch::Session().run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
