#pragma once

#include "support/arithmetic.h"

namespace hone {

constexpr i64 huge_page_bytes = 2 << 20;

/// A plan or workspace this large asks for huge pages. In small ones it would crowd whichever sets of the second
/// cache its pages happened to map to, so its speed would differ from process to process.
constexpr i64 least_bytes_for_huge_pages = huge_page_bytes / 8;
constexpr bool wants_huge_pages(i64 bytes) { return bytes >= least_bytes_for_huge_pages; }

}  // namespace hone
