#include "tests/support/kernels.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <catch2/catch.hpp>

#include "support/files.h"
#include "support/process.h"

namespace hone::test {

Target fixed_target(int threads, const std::string& instruction_set) {
  const bool arm = instruction_set == "neon";
  return make_cpu_target(
      {arm ? "aarch64-linux-gnu" : "x86_64-pc-linux-gnu", arm ? "generic" : "x86-64", instruction_set},
      {.model = "test", .cores = threads}, threads);
}

std::string matmul(i64 m, i64 n, i64 k) {
  return fmt::format(
      "input X: f32[{0}, {2}]\ninput Y: f32[{2}, {1}]\noutput Z[i < {0}, j < {1}] = sum(k < {2}) X[i, k] * Y[k, "
      "j]\n",
      m, n, k);
}

LoopTree tree_of(const Kernel& kernel, std::string_view trace) {
  LoopTree tree;
  REQUIRE(name_of(replay(kernel, parse_trace(trace), tree)) == "none");
  return tree;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "hone-test-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

Finished run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                     const std::function<void(int)>& meanwhile) {
  const ScratchFolder folder;
  const Descriptor out(open((folder / "out").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const Descriptor err(open((folder / "err").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const pid_t pid = spawn(command, {{1, out.get()}, {2, err.get()}}, environment);
  if (meanwhile) meanwhile(pid);
  int status = 0;
  waitpid(pid, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(folder / "out"),
          read_file(folder / "err")};
}

}  // namespace hone::test
