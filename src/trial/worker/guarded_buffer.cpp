#include "trial/worker/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <system_error>

#include "support/arithmetic.h"
#include "support/channel.h"
#include "trial/worker/placement.h"

namespace hone {
namespace {

/// Wide enough that a row past the end of a large tensor still faults.
constexpr size_t guard_bytes = 1 << 20;

}  // namespace

void GuardedBuffer::reset(size_t bytes, Edge edge, bool huge_pages) {
  if (!mapping_ || bytes > capacity_ || huge_pages != huge_pages_) {
    mapping_.reset();
    huge_pages_ = huge_pages;
    const i64 page = huge_pages ? i64{huge_page_bytes} : sysconf(_SC_PAGESIZE);
    capacity_ = round_up(static_cast<i64>(bytes), page);
    const size_t length = capacity_ + 2 * guard_bytes + page;
    void* pages = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot allocate a buffer");
    const auto unguarded = static_cast<i64>(reinterpret_cast<std::uintptr_t>(pages) + guard_bytes);
    mapping_.reset(static_cast<std::byte*>(pages) + guard_bytes + (round_up(unguarded, page) - unguarded),
                   [pages, length](std::byte*) { munmap(pages, length); });
    if (huge_pages) madvise(mapping_.get(), capacity_, MADV_HUGEPAGE);
    set_writable(true);
  }
  size_ = bytes;
  data_ = mapping_.get() + (edge == Edge::end ? capacity_ - bytes : 0);
}

void GuardedBuffer::set_writable(bool writable) {
  check_call(mprotect(mapping_.get(), capacity_, PROT_READ | (writable ? PROT_WRITE : 0)), "allocate a buffer");
}

void GuardedBuffer::populate(int threads) const {
  struct Work {
    const GuardedBuffer& buffer;
    std::atomic<size_t> taken = 0;
  } work{*this};
  const auto share = [](void* shared, int /*index*/, int /*count*/) {
    auto& [buffer, taken] = *static_cast<Work*>(shared);
    for (size_t start = 0; (start = taken.fetch_add(huge_page_bytes)) < buffer.capacity_;)
      madvise(buffer.mapping_.get() + start, std::min<size_t>(huge_page_bytes, buffer.capacity_ - start),
              MADV_POPULATE_WRITE);
  };
  hone_parallel(share, &work, threads);
}

void GuardedBuffer::flush() const {
  constexpr size_t line_bytes = 64;
  const size_t into_line = reinterpret_cast<std::uintptr_t>(data_) % line_bytes;
  for (const std::byte* line = data_ - into_line; size_ > 0 && line < data_ + size_; line += line_bytes) {
#ifdef __aarch64__
    asm volatile("dc civac, %0" : : "r"(line) : "memory");
#else
    // CLFLUSH waits for each line, and can take fifty times as long.
    if (__builtin_cpu_supports("clflushopt")) {
      asm volatile("clflushopt %0" : : "m"(*line) : "memory");
    } else {
      __builtin_ia32_clflush(line);
    }
#endif
  }
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

}  // namespace hone
