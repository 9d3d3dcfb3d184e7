#pragma once

#include <filesystem>

#include "search/space/space.h"
#include "support/json.h"

namespace hone::training {

/// A line of a corpus: one kernel, where it ran, and what its schedules took. In a list of kernels that are still
/// to be timed, only the fields up to `cold_weights` count.
struct Entry {
  std::string family;
  bool is_held_out = false;
  std::string text;
  std::map<std::string, i64> sizes;
  std::string processor;  ///< LLVM's name, or empty for this machine's.
  int threads = 0;        ///< 0 is one for each core.
  bool cold_weights = false;

  std::string machine;
  std::array<i64, 3> cache_bytes{};
  std::vector<std::string> schedules;
  std::vector<double> seconds;

  Source source() const { return {"kernel.hone", text, sizes}; }
  Task task() const;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Entry, family, is_held_out, text, sizes, processor, threads,
                                                cold_weights, machine, cache_bytes, schedules, seconds)

/// Throws InputError.
std::vector<Entry> read_entries(const std::filesystem::path& path);

/// Times a spread of schedules for each kernel, and appends them to the corpus. It leaves out the kernels that are
/// there already, and stops when the time is up.
void collect(std::vector<Entry> kernels, const std::filesystem::path& corpus, double seconds);

}  // namespace hone::training
