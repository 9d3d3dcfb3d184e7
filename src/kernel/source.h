#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/arithmetic.h"

namespace hone {

/// The lowest and the highest value of each size that is to be set at run time.
using SizeRanges = std::map<std::string, std::pair<i64, i64>>;

/// A kernel as the user gave it. This, not the parsed form, is what is sent and stored.
struct Source {
  std::string path;  ///< Names the kernel, and the place of an error. It is never opened.
  std::string text;
  std::map<std::string, i64> sizes;  ///< Replacements, from -D.
  SizeRanges ranges = {};            ///< Likewise.
  std::vector<i64> anchor = {};      ///< If it is to be tried at some values of its run-time sizes, those.

  friend bool operator==(const Source&, const Source&) = default;
};

namespace limits {
constexpr size_t source_bytes = 1 << 20;
constexpr int nesting = 200;
constexpr int statement_terms = 10'000;
constexpr int rank = 12;
constexpr int run_time_sizes = 8;
constexpr int tensors = 1000;
constexpr int name_length = 128;
constexpr i64 tensor_bytes = i64{1} << 38;
constexpr i64 index_magnitude = i64{1} << 40;
constexpr double stage_points = 0x1p56;
}  // namespace limits

}  // namespace hone
