#include "tests/emulator/grid.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "tests/emulator/races.h"
#include "tests/emulator/traffic.h"

alignas(1024) unsigned char hone_shared[emulator::most_shared_bytes];

namespace emulator {
namespace {

constexpr size_t stack_bytes = 256 << 10;

struct Copy {
  size_t offset;
  const void* source;
  size_t bytes;
  size_t source_bytes;
};

struct Thread {
  enum class State : std::uint8_t { ready, at_barrier, in_warp, ended };
  State state = State::ready;
  ucontext_t context{};
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(stack_bytes);
  Clock clock;
  std::vector<Copy> uncommitted;
  std::deque<std::vector<Copy>> groups;
};

struct Warp {
  const void* instruction = nullptr;
  std::array<const Operand*, warp_size> operands{};
  int arrived = 0;
};

struct Machine {
  const Grid* grid = nullptr;
  Ending ending;
  unsigned block = 0;
  int current = 0;
  ucontext_t scheduler{};
  std::deque<Thread> threads;
  std::vector<Warp> warps;
  Touches shared_touches;
  Touches global_touches;
  std::vector<bool> awaits_copy;  ///< For each byte of shared memory.
  std::optional<Traffic> traffic;

  Thread& thread() { return threads[current]; }
  Toucher toucher() { return {block, current, &thread().clock}; }
};

Machine& machine() {
  static Machine the_one;
  return the_one;
}

void pause_as(Thread::State state) {
  machine().thread().state = state;
  swapcontext(&machine().thread().context, &machine().scheduler);
}

void touch_shared(size_t offset, size_t bytes, bool write) {
  Machine& m = machine();
  if (offset + bytes > m.grid->shared_bytes) fail("an access beyond the block's shared memory");
  for (size_t at = offset; at < offset + bytes; ++at) {
    if (m.awaits_copy[at]) fail("an access to shared memory whose copy was not waited for");
  }
  if (!write && !m.shared_touches.are_written(offset, bytes))
    fail("a read of shared memory that was not written before a barrier");
  if (!m.shared_touches.add(offset, bytes, write, m.toucher()))
    fail("a race on shared memory, with no barrier between two threads' accesses");
}

void mark_copy(const Copy& copy, bool is_awaited) {
  std::fill_n(machine().awaits_copy.begin() + static_cast<std::ptrdiff_t>(copy.offset), copy.bytes, is_awaited);
}

/// All that these threads have done so far comes before all that they do next.
void synchronize(int first, int count) {
  Machine& m = machine();
  Clock all;
  for (int at = first; at < first + count; ++at) join(all, m.threads[at].clock);
  for (int at = first; at < first + count; ++at) {
    m.threads[at].clock = all;
    ++m.threads[at].clock[at];
  }
}

void thread_main() {
  machine().grid->kernel();
  const Thread& thread = machine().thread();
  if (!thread.uncommitted.empty() || std::ranges::any_of(thread.groups, [](auto& group) { return !group.empty(); }))
    fail("a copy was still in flight at the end");
  pause_as(Thread::State::ended);
}

void start_thread(Thread& thread) {
  thread.state = Thread::State::ready;
  thread.uncommitted.clear();
  thread.groups.clear();
  getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_size = stack_bytes};
  makecontext(&thread.context, thread_main, 0);
}

void run_block() {
  Machine& m = machine();
  const int count = static_cast<int>(m.grid->threads);
  m.shared_touches.clear();
  for (int at = 0; at < count; ++at) {
    start_thread(m.threads[at]);
    m.threads[at].clock.assign(count, 0);
    m.threads[at].clock[at] = 1;
  }
  const auto all_are = [&](Thread::State state) {
    return std::all_of(m.threads.begin(), m.threads.begin() + count,
                       [&](const Thread& thread) { return thread.state == state; });
  };
  while (m.ending.fault.empty() && !all_are(Thread::State::ended)) {
    bool any_ran = false;
    for (m.current = 0; m.current < count && m.ending.fault.empty(); ++m.current) {
      if (m.thread().state != Thread::State::ready) continue;
      any_ran = true;
      swapcontext(&m.scheduler, &m.thread().context);
    }
    if (all_are(Thread::State::at_barrier)) {
      synchronize(0, count);
      for (int at = 0; at < count; ++at) m.threads[at].state = Thread::State::ready;
    } else if (!any_ran) {
      m.ending.fault = "some threads wait at a barrier or a warp's instruction that others never reach";
    }
  }
}

bool lies_in(const void* place, const void* start, size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(place) - reinterpret_cast<std::uintptr_t>(start) < bytes;
}

}  // namespace

Ending run(const Grid& grid, Totals& totals) {
  Machine& m = machine();
  m.grid = &grid;
  m.ending = {};
  m.threads.resize(std::max<size_t>(m.threads.size(), grid.threads));
  m.warps.assign((grid.threads + warp_size - 1) / warp_size, {});
  m.awaits_copy.assign(grid.shared_bytes, false);
  m.global_touches.clear();
  m.traffic = totals.counts_traffic ? std::optional(Traffic()) : std::nullopt;
  for (m.block = 0; m.block < grid.blocks && m.ending.fault.empty(); ++m.block) {
    run_block();
    if (m.traffic) m.traffic->move_to(totals);
  }
  return m.ending;
}

void fail(const std::string& what) {
  machine().ending.fault =
      what + ", in thread " + std::to_string(machine().current) + " of block " + std::to_string(machine().block);
  pause_as(Thread::State::ended);
  std::abort();
}

unsigned thread_index() { return machine().current; }
unsigned block_index() { return machine().block; }
void barrier() { pause_as(Thread::State::at_barrier); }
void warp_barrier() {
  static constexpr char identity = 0;
  together(&identity, nullptr, [](Lanes) { synchronize(machine().current / warp_size * warp_size, warp_size); });
}
void undefined(const char* what) { fail(what); }

unsigned long shared_offset(const void* place) {
  if (!lies_in(place, hone_shared, most_shared_bytes)) fail("an address that is not in shared memory");
  return static_cast<const unsigned char*>(place) - hone_shared;
}

void access(const void* site, const void* place, unsigned long bytes, bool write) {
  Machine& m = machine();
  if (lies_in(place, m.thread().stack.get(), stack_bytes)) return;
  ++m.ending.accesses;
  const bool is_shared = lies_in(place, hone_shared, most_shared_bytes);
  const auto address = reinterpret_cast<std::uintptr_t>(place);
  if (m.traffic) m.traffic->add(site, m.current, is_shared, address, bytes);
  if (is_shared) return touch_shared(shared_offset(place), bytes, write);
  if (!m.grid->is_allocated(place, bytes)) fail("an access outside every buffer");
  if (!m.global_touches.add(address, bytes, write, m.toucher())) fail("a race on global memory");
}

void together(const void* instruction, const Operand* operands, const std::function<void(Lanes)>& carry_out) {
  Machine& m = machine();
  const int first = m.current - m.current % warp_size;
  Warp& warp = m.warps[first / warp_size];
  if (warp.arrived > 0 && warp.instruction != instruction) fail("a warp's threads are at different instructions");
  warp.instruction = instruction;
  warp.operands[m.current - first] = operands;
  if (++warp.arrived < warp_size) return pause_as(Thread::State::in_warp);
  warp.arrived = 0;
  carry_out(warp.operands);
  for (int lane = 0; lane < warp_size; ++lane) m.threads[first + lane].state = Thread::State::ready;
}

void start_copy(const void* site, size_t offset, const void* source, size_t bytes, size_t source_bytes) {
  if (source_bytes > bytes || offset % bytes != 0 || reinterpret_cast<std::uintptr_t>(source) % bytes != 0)
    fail("a misaligned copy");
  if (source_bytes > 0) access(site, source, source_bytes, false);
  access(site, hone_shared + offset, bytes, true);
  mark_copy(machine().thread().uncommitted.emplace_back(Copy{offset, source, bytes, source_bytes}), true);
}

void commit_copies() {
  Thread& thread = machine().thread();
  thread.groups.emplace_back().swap(thread.uncommitted);
}

void await_copies(size_t groups_left) {
  for (auto& groups = machine().thread().groups; groups.size() > groups_left; groups.pop_front()) {
    for (const Copy& copy : groups.front()) {
      mark_copy(copy, false);
      touch_shared(copy.offset, copy.bytes, true);
      std::memset(hone_shared + copy.offset, 0, copy.bytes);
      std::memcpy(hone_shared + copy.offset, copy.source, copy.source_bytes);
    }
  }
}

}  // namespace emulator
