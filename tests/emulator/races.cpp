#include "tests/emulator/races.h"

#include <algorithm>

namespace emulator {
namespace {

constexpr size_t page_bytes = 256;

}  // namespace

void join(Clock& clock, const Clock& other) {
  clock.resize(std::max(clock.size(), other.size()));
  for (size_t at = 0; at < other.size(); ++at) clock[at] = std::max(clock[at], other[at]);
}

Touches::Byte& Touches::at(std::uintptr_t address) {
  return pages_.try_emplace(address / page_bytes, page_bytes).first->second[address % page_bytes];
}

bool Touches::add(std::uintptr_t start, size_t bytes, bool write, const Toucher& by) {
  const Stamp now{by.block, by.thread, (*by.clock)[by.thread]};
  const auto has_passed = [&](const Stamp& stamp) {
    return stamp.thread < 0 || (stamp.block == by.block && stamp.time <= (*by.clock)[stamp.thread]);
  };
  for (std::uintptr_t address = start; address < start + bytes; ++address) {
    Byte& byte = at(address);
    if (!has_passed(byte.write) || (write && !std::ranges::all_of(byte.reads, has_passed))) return false;
    if (write) {
      byte.write = now;
      byte.reads.clear();
    } else if (byte.reads.empty() || byte.reads[0].block == by.block) {
      // One read by an earlier block races with every later write, so no more need be kept after it.
      if (!byte.reads.empty() && has_passed(byte.reads.back())) byte.reads.pop_back();
      byte.reads.push_back(now);
    }
  }
  return true;
}

bool Touches::are_written(std::uintptr_t start, size_t bytes) {
  for (std::uintptr_t address = start; address < start + bytes; ++address) {
    if (at(address).write.thread < 0) return false;
  }
  return true;
}

}  // namespace emulator
