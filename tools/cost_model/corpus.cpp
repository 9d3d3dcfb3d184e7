#include "tools/cost_model/corpus.h"

#include <sstream>

#include "backend/cpu/processors.h"
#include "kernel/language/parse.h"
#include "support/errors.h"
#include "support/files.h"

namespace hone::training {

Task Entry::task() const {
  const Hardware hardware{.model = machine,
                          .cores = threads,
                          .l1_bytes = cache_bytes[0],
                          .l2_bytes = cache_bytes[1],
                          .l3_bytes = cache_bytes[2]};
  Task made{parse_kernel(source()), make_cpu_target(describe_processor(processor), hardware, threads)};
  made.target.cold_weights = cold_weights && made.kernel.has_weights();
  return made;
}

std::vector<Entry> read_entries(const std::filesystem::path& path) {
  std::vector<Entry> entries;
  std::istringstream lines(read_file(path));
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      entries.push_back(nlohmann::json::parse(line));
    } catch (const nlohmann::json::exception& error) {
      throw input_error("{}:{}: {}", path.string(), number, error.what());
    }
  }
  return entries;
}

}  // namespace hone::training
