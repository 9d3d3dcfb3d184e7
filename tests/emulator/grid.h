#pragma once

#include <functional>
#include <span>
#include <string>

#include "tests/emulator/hooks.h"
#include "tests/emulator/totals.h"

namespace emulator {

constexpr int warp_size = 32;
constexpr size_t most_shared_bytes = 227 << 10;

struct Grid {
  unsigned blocks = 0;
  unsigned threads = 0;
  size_t shared_bytes = 0;
  std::function<void()> kernel;
  std::function<bool(const void*, size_t)> is_allocated;
};

struct Ending {
  std::string fault;  ///< The first thing that was undefined or a race, if any.
  size_t accesses = 0;
};

/// Runs the blocks one after another, with a fiber for each thread.
Ending run(const Grid& grid, Totals& totals);

// The rest is for instructions, and acts on the thread that is running.

[[noreturn]] void fail(const std::string& what);

/// Waits for all of the warp to come to the same instruction. The last to arrive carries it out for all.
using Lanes = std::span<const Operand* const, warp_size>;
void together(const void* instruction, const Operand* operands, const std::function<void(Lanes)>& carry_out);

/// Until it is waited for, no one may touch its destination.
void start_copy(const void* site, size_t offset, const void* source, size_t bytes, size_t source_bytes);
void commit_copies();
void await_copies(size_t groups_left);

}  // namespace emulator
