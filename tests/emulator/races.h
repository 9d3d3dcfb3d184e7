#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace emulator {

/// A vector clock: for each thread of the block, the last of its times that is known to have passed.
using Clock = std::vector<unsigned>;

void join(Clock& clock, const Clock& other);

/// A thread, at the time of an access.
struct Toucher {
  unsigned block = 0;
  int thread = 0;
  const Clock* clock = nullptr;
};

/// Who has touched each byte during one launch. Two accesses race if one is a write and nothing orders them,
/// whatever order they happened to run in. Nothing orders the accesses of two blocks.
class Touches {
 public:
  /// False for a race.
  bool add(std::uintptr_t start, size_t bytes, bool write, const Toucher& by);
  bool are_written(std::uintptr_t start, size_t bytes);
  void clear() { pages_.clear(); }

 private:
  struct Stamp {
    unsigned block = 0;
    int thread = -1;
    unsigned time = 0;
  };
  struct Byte {
    Stamp write;
    std::vector<Stamp> reads;  ///< Since that write.
  };

  Byte& at(std::uintptr_t address);

  std::unordered_map<std::uintptr_t, std::vector<Byte>> pages_;
};

}  // namespace emulator
