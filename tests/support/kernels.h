#pragma once

#include <filesystem>

#include "kernel/language/parse.h"
#include "search/space/space.h"

namespace hone::test {

inline Source source_of(std::string text) { return {"kernel.hone", std::move(text)}; }
inline Kernel kernel_of(std::string text) { return parse_kernel(source_of(std::move(text))); }

/// A made-up machine, so that a test means the same everywhere.
Target fixed_target(int threads = 2, const std::string& instruction_set = "x86-64-v3");

/// Z = X * Y. Z is tensor 2, with the axes i, j and k.
std::string matmul(i64 m, i64 n, i64 k);

/// Requires that every step is accepted.
LoopTree tree_of(const Kernel& kernel, std::string_view trace);

/// A folder that is removed with its contents.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

struct Finished {
  int status = 0;  ///< 128 and the signal's number, if one ended it.
  std::string out;
  std::string err;
};

/// Runs a program to its end. `meanwhile` is called with its process id.
Finished run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment = {},
                     const std::function<void(int)>& meanwhile = {});

}  // namespace hone::test
