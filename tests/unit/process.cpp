#include <catch2/catch.hpp>

#include "tests/support/kernels.h"

namespace hone::test {

TEST_CASE("a child's own environment replaces what it would inherit") {
  setenv("HONE_TEST_SETTING", "inherited", 1);
  CHECK(run_program({"printenv", "HONE_TEST_SETTING"}, {"HONE_TEST_SETTING=own"}).out == "own\n");
}

}  // namespace hone::test
