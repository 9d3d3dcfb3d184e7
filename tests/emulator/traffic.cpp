// The rules are those of NVIDIA's CUDA C++ Best Practices Guide, under "Device Memory Spaces".
#include "tests/emulator/traffic.h"

#include <algorithm>
#include <set>

#include "tests/emulator/grid.h"

namespace emulator {
namespace {

constexpr size_t widest_access_bytes = 16;
constexpr size_t sector_bytes = 32;
constexpr size_t banks = 32;
constexpr size_t bank_bytes = 4;

}  // namespace

void Traffic::add(const void* site, int thread, bool is_shared, std::uintptr_t address, size_t bytes) {
  for (size_t done = 0; done < bytes; done += widest_access_bytes) {
    const int number = made_by_thread_[{site, is_shared, thread}]++;
    by_warp_[{site, is_shared, thread / warp_size, number}].push_back(
        {thread % warp_size, address + done, std::min(bytes - done, widest_access_bytes)});
  }
}

/// Wide accesses are served half or a quarter of a warp at a time. Lanes that read one word do not conflict.
int Traffic::bank_conflicts(const std::vector<Access>& accesses) {
  std::map<size_t, std::map<size_t, std::set<std::uintptr_t>>> words_by_phase_and_bank;
  for (const auto& [lane, address, bytes] : accesses) {
    const size_t phase = lane * std::max(bytes, bank_bytes) / (banks * bank_bytes);
    for (std::uintptr_t word = address / bank_bytes; word * bank_bytes < address + bytes; ++word)
      words_by_phase_and_bank[phase][word % banks].insert(word);
  }
  size_t conflicts = 0;
  for (const auto& [phase, by_bank] : words_by_phase_and_bank) {
    size_t ways = 1;
    for (const auto& [bank, words] : by_bank) ways = std::max(ways, words.size());
    conflicts += ways - 1;
  }
  return static_cast<int>(conflicts);
}

void Traffic::move_to(Totals& totals) {
  for (const auto& [key, accesses] : by_warp_) {
    if (std::get<bool>(key)) {
      totals.bank_conflicts += bank_conflicts(accesses);
      continue;
    }
    std::set<std::uintptr_t> used;
    std::set<std::uintptr_t> sectors;
    for (const Access& access : accesses) {
      for (std::uintptr_t byte = access.address; byte < access.address + access.bytes; ++byte) {
        used.insert(byte);
        sectors.insert(byte / sector_bytes);
      }
    }
    totals.sectors += std::ssize(sectors);
    totals.unused_sector_bytes += static_cast<std::int64_t>(sectors.size() * sector_bytes - used.size());
  }
  *this = {};
}

}  // namespace emulator
