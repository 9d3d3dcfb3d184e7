#pragma once

#include <cstddef>
#include <memory>

#include "export/library/constants.h"

namespace hone {

/// As an exported library decides it, so that candidates are timed as they will run.
constexpr bool wants_huge_pages(std::int64_t bytes) { return bytes >= least_bytes_for_huge_pages; }

/// Memory between two pages that fault. Its contents touch one of them, so an access just beyond that end is
/// caught.
class GuardedBuffer {
 public:
  enum class Edge : std::uint8_t { start, end };

  /// Keeps the pages that it has if they are enough. Throws std::system_error.
  void reset(size_t bytes, Edge edge, bool huge_pages = false);
  void set_writable(bool writable);
  /// Takes its pages from the system now, on so many threads. One core alone needs seconds for each gigabyte in a
  /// virtual machine.
  void populate(int threads) const;
  /// Pushes the contents out of every cache.
  void flush() const;

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::shared_ptr<std::byte> mapping_;  ///< Points past the first guard.
  bool huge_pages_ = false;
  size_t capacity_ = 0;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace hone
