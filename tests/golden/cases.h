#pragma once

#include <string>
#include <vector>

#include "target/target.h"

namespace hone::test {

/// A schedule whose loops and code are kept in `expected/`, under its name.
struct GoldenCase {
  std::string name;
  Target target;
  std::string kernel;
  std::string trace;
};

std::vector<GoldenCase> golden_cases();

}  // namespace hone::test
