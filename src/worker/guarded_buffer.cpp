#include "worker/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

#include "support/arithmetic.h"
#include "support/channel.h"

namespace hone {
namespace {

/// Wide enough that a row past the end of a large tensor still faults.
constexpr size_t guard_bytes = 1 << 20;

}  // namespace

void GuardedBuffer::reset(size_t bytes, Edge edge) {
  if (!mapping_ || bytes > capacity_) {
    mapping_.reset();
    capacity_ = round_up(static_cast<i64>(bytes), sysconf(_SC_PAGESIZE));
    const size_t length = capacity_ + 2 * guard_bytes;
    void* pages = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot allocate a buffer");
    mapping_.reset(static_cast<std::byte*>(pages), [length](std::byte* start) { munmap(start, length); });
    set_writable(true);
  }
  size_ = bytes;
  data_ = mapping_.get() + guard_bytes + (edge == Edge::end ? capacity_ - bytes : 0);
}

void GuardedBuffer::set_writable(bool writable) {
  check_call(mprotect(mapping_.get() + guard_bytes, capacity_, PROT_READ | (writable ? PROT_WRITE : 0)),
             "allocate a buffer");
}

void GuardedBuffer::flush() const {
  constexpr size_t line_bytes = 64;
  const size_t into_line = reinterpret_cast<std::uintptr_t>(data_) % line_bytes;
  for (const std::byte* line = data_ - into_line; size_ > 0 && line < data_ + size_; line += line_bytes) {
#ifdef __aarch64__
    asm volatile("dc civac, %0" : : "r"(line) : "memory");
#else
    __builtin_ia32_clflush(line);
#endif
  }
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

}  // namespace hone
