#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "support/channel.h"

namespace hone {

inline constexpr std::string_view busy_machine_warning =
    "the machine was too busy to time on: other programs kept taking its cores, so the times may be too long and "
    "the winner may not be the best; tune again when it is quiet";

/// Sees whether other programs took the cores during a timing. Linux counts for each thread how long it has stood
/// ready to run without a core, which includes the time that a quota held it back.
class WaitMeter {
 public:
  /// Runs `timing`, and says whether this process's threads had to wait for a good part of it.
  bool is_disturbed(const std::function<void()>& timing);

 private:
  /// For each thread.
  std::vector<double> waited_seconds() const;

  std::vector<Descriptor> statistics_;
  std::uintmax_t links_ = 0;  ///< Of the folder of threads, which has one for each.
};

}  // namespace hone
