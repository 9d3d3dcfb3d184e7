#pragma once

#include <catch2/catch.hpp>

#include "support/files.h"
#include "support/json.h"
#include "support/process.h"
#include "tests/support/kernels.h"

namespace hone::test {

/// The real programs, with a state folder of their own.
class Cli {
 public:
  explicit Cli(std::vector<std::string> environment = {}) : environment_(std::move(environment)) {
    environment_.push_back("HONE_STATE=" + state());
  }
  Cli(const Cli&) = delete;
  Cli& operator=(const Cli&) = delete;
  ~Cli() { run({"stop"}); }  // NOLINT(bugprone-exception-escape): a daemon must not outlive a failed test.

  std::string path(const std::string& name) const { return folder_ / name; }
  /// Longer than the address of a socket can be.
  std::string state() const { return path(std::string(120, 's')); }

  std::string file(const std::string& name, const std::string& text) const {
    write_file(path(name), text);
    return path(name);
  }

  Finished run(std::vector<std::string> words, const std::function<void(int)>& meanwhile = {}) const {
    words.insert(words.begin(), sibling_program("hone"));
    return run_program(words, environment_, meanwhile);
  }

  /// Requires success.
  Json json(std::vector<std::string> words) const {
    words.emplace_back("--json");
    const Finished finished = run(words);
    INFO(finished.err);
    REQUIRE(finished.status == 0);
    return Json::parse(finished.out);
  }

  /// Returns once the job exists and has this many trials.
  void await_trials(int job, int trials) const {
    for (;;) {
      const Finished finished = run({"status", std::to_string(job), "--json"});
      if (finished.status == 0 && Json::parse(finished.out)["tasks"][0]["trials"] >= trials) return;
      REQUIRE(finished.status != 1);
    }
  }

 private:
  ScratchFolder folder_;
  std::vector<std::string> environment_;
};

inline std::string example(const std::string& name) { return HONE_SOURCE_DIR "/examples/" + name; }

}  // namespace hone::test
