#pragma once

#include <map>
#include <vector>

#include "tests/emulator/totals.h"

namespace emulator {

/// Puts threads' accesses together as those of their warps, and counts what these cost. Threads run one by one
/// here, so the n-th access that each makes from one place in the code is taken for one instruction.
class Traffic {
 public:
  void add(const void* site, int thread, bool is_shared, std::uintptr_t address, size_t bytes);
  /// At the end of a block.
  void move_to(Totals& totals);

 private:
  struct Access {
    int lane;
    std::uintptr_t address;
    size_t bytes;
  };

  static int bank_conflicts(const std::vector<Access>& accesses);

  std::map<std::tuple<const void*, bool, int>, int> made_by_thread_;
  std::map<std::tuple<const void*, bool, int, int>, std::vector<Access>> by_warp_;
};

}  // namespace emulator
