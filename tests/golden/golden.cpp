// Compares the loops and the code of a few schedules with the files in `expected/`.
// `HONE_UPDATE_GOLDEN=1 build/bin/test-golden` writes those files again.

#include <fmt/format.h>

#include <catch2/catch.hpp>

#include "backend/common/version.h"
#include "backend/cpu/compiler.h"
#include "backend/cuda/source.h"
#include "support/files.h"
#include "tests/golden/canonical_ir.h"
#include "tests/golden/cases.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

bool is_updating() { return std::getenv("HONE_UPDATE_GOLDEN") != nullptr; }

std::string path_of(const std::string& name) { return HONE_SOURCE_DIR "/tests/golden/expected/" + name; }

std::string expected_text(const std::string& name) {
  return std::filesystem::exists(path_of(name)) ? read_file(path_of(name)) : "";
}

void check_text(const std::string& name, const std::string& actual) {
  if (is_updating()) write_file(path_of(name), actual);
  INFO(name << " differs; if that is meant, set HONE_UPDATE_GOLDEN=1 and read the change with git diff");
  CHECK(actual == expected_text(name));
}

/// Stored times are trusted as long as the version is the same, so not even an update may change code without it.
void check_code(const std::string& name, const std::string& comment, const std::string& code) {
  const std::string heading = fmt::format("{} codegen_version {}\n", comment, codegen_version);
  const std::string expected = expected_text(name);
  if (!expected.starts_with(heading)) return check_text(name, heading + code);
  INFO("the code of " << name << " has changed, so raise codegen_version, and then set HONE_UPDATE_GOLDEN=1");
  CHECK(heading + code == expected);
}

}  // namespace

TEST_CASE("schedules give the loops, keys and program hashes that they always have") {
  for (const auto& [name, target, text, trace] : golden_cases()) {
    CAPTURE(name);
    const Kernel kernel = kernel_of(text);
    const LoopTree tree = tree_of(kernel, trace);
    check_text(name + ".loops",
               fmt::format("# workload {}, family {}, program {:016x}, {} operations\n{}", kernel.key(),
                           kernel.family(), tree.hash(), kernel.flop(), to_text(tree)));
  }
}

TEST_CASE("generated code changes only together with codegen_version") {
  Compiler compiler;
  for (const auto& [name, target, text, trace] : golden_cases()) {
    const LoopTree tree = tree_of(kernel_of(text), trace);
    if (target.is_gpu()) {
      check_code(name + ".cu", "//", cuda::source_of(tree));
    } else {
      check_code(name + ".ll", ";", canonical_ir(compiler.compile(tree, target, Compiler::Output::llvm_ir)));
    }
  }
}

}  // namespace hone::test
