// What Hone and the runtimes of its libraries must agree on. It is both C and C++.
#pragma once

#include <stdint.h>

// NOLINTBEGIN(performance-enum-size): C cannot give an enum a type.
/// The memory in which a call finds one of its arguments. A GPU is given each run-time size by value.
enum hone_region { hone_port, hone_workspace, hone_weights_file, hone_prepacked, hone_size };

/// What code may need of a processor, by LLVM's names, with `_` for `-`. A set of these is a word with a bit for
/// each.
#define HONE_FEATURES(F) \
  F(x86_64_v2) F(x86_64_v3) F(x86_64_v4) F(avx512vnni) F(avxvnni) F(avx512bf16) F(dotprod) F(fullfp16) F(i8mm)
#define HONE_FEATURE_NUMBER(name) feature_##name,
enum { HONE_FEATURES(HONE_FEATURE_NUMBER) };

enum {
  huge_page_bytes = 2 << 20,
  /// Prepacked weights or a workspace this large ask for huge pages. In small pages they would crowd whichever sets
  /// of the second cache the pages happened to map to, so their speed would differ from process to process.
  least_bytes_for_huge_pages = huge_page_bytes / 8,
  /// Of every tensor that a library allocates or maps. A GPU's widest loads need no more.
  tensor_alignment = 256,
  /// The checksum of a weights file is worked out in blocks of so many 64-bit words.
  checksum_block_words = 1 << 19,
};
// NOLINTEND(performance-enum-size)

/// Takes one more word into the checksum. The factor has the digits of the golden ratio. It is odd, so each step
/// can be undone, and no change to a single word goes unseen.
static inline uint64_t checksum_step(uint64_t sum, uint64_t word) {
  sum = (sum ^ word) * 0x9E3779B97F4A7C15U;
  return sum << 32 | sum >> 32;
}
