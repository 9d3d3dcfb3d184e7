#include "support/wait_meter.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>

#include "support/stopwatch.h"

namespace hone {

std::vector<double> WaitMeter::waited_seconds() const {
  std::vector<double> waits;
  for (const Descriptor& file : statistics_) {
    // The time on a core and the time waiting for one, in nanoseconds. A thread that has gone gives neither.
    std::array<char, 80> line{};
    double running = 0;
    double waiting = 0;
    if (pread(file.get(), line.data(), line.size() - 1, 0) > 0)
      std::istringstream(line.data()) >> running >> waiting;
    waits.push_back(waiting * 1e-9);
  }
  return waits;
}

bool WaitMeter::is_disturbed(const std::function<void()>& timing) {
  constexpr const char* threads_folder = "/proc/self/task";
  // Waking a sleeping thread counts as a wait of up to this long, even on an idle machine.
  constexpr double waking_seconds = 200e-6;
  constexpr double harmless_share = 0.1;
  if (const std::uintmax_t links = std::filesystem::hard_link_count(threads_folder);
      std::exchange(links_, links) != links) {
    statistics_.clear();
    for (const auto& thread : std::filesystem::directory_iterator(threads_folder))
      statistics_.emplace_back(open((thread.path() / "schedstat").c_str(), O_RDONLY | O_CLOEXEC));
  }
  const std::vector<double> before = waited_seconds();
  const Stopwatch watch;
  timing();
  const double harmless = waking_seconds + harmless_share * watch.seconds();
  // One delayed thread is enough, since a parallel call ends only when its last thread does.
  const std::vector<double> after = waited_seconds();
  return !std::ranges::equal(after, before, [&](double now, double then) { return now - then <= harmless; });
}

}  // namespace hone
