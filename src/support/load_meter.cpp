#include "support/load_meter.h"

#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace hone {
namespace {

/// Linux counts in hundredths of a second, so a shorter period would be mostly rounding.
constexpr double period_seconds = 0.4;
/// In CPUs. An idle desktop stays under this.
constexpr double harmless_load = 0.3;

std::vector<std::string> words_of(const std::string& line) {
  std::istringstream stream(line);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// The fields here and below are those of proc(5).
double busy_ticks(const cpu_set_t& cpus) {
  double ticks = 0;
  std::ifstream file("/proc/stat");
  for (std::string line; std::getline(file, line) && line.starts_with("cpu");) {
    const std::vector<std::string> words = words_of(line);
    if (words[0] == "cpu" || !CPU_ISSET(std::stoi(words[0].substr(3)), &cpus)) continue;
    for (const int user_nice_or_system : {1, 2, 3}) ticks += std::stod(words.at(user_nice_or_system));
  }
  return ticks;
}

double own_ticks() {
  // Counted from the state, which follows the name. The times include those of children that have ended.
  constexpr size_t parent = 1;
  constexpr size_t first_time = 11;
  constexpr size_t times = 4;
  const std::string self = std::to_string(getpid());
  double ticks = 0;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    const std::string id = process.path().filename();
    std::string line;
    if (std::isdigit(id[0]) == 0 || !std::getline(std::ifstream(process.path() / "stat"), line)) continue;
    const std::vector<std::string> words = words_of(line.substr(line.rfind(')') + 1));
    if (words.size() < first_time + times || (id != self && words[parent] != self)) continue;
    for (size_t at = first_time; at < first_time + times; ++at) ticks += std::stod(words[at]);
  }
  return ticks;
}

}  // namespace

bool LoadMeter::is_free(int wanted_cpus, double clock) {
  if (since_ >= 0 && clock - since_ < period_seconds) return is_free_;
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  sched_getaffinity(0, sizeof cpus, &cpus);
  const double foreign = (busy_ticks(cpus) - own_ticks()) / static_cast<double>(sysconf(_SC_CLK_TCK));
  const int spare = std::max(0, CPU_COUNT(&cpus) - wanted_cpus);
  is_free_ = since_ >= 0 && (foreign - foreign_seconds_) / (clock - since_) <= spare + harmless_load;
  since_ = clock;
  foreign_seconds_ = foreign;
  return is_free_;
}

}  // namespace hone
