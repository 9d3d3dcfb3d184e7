#pragma once

#include "service/store/record.h"

/// The record file that goes with an export. It has one record for each kernel and target, and a field "export" in
/// each that holds whatever else the library's bytes depend on. So the same library can be made from it anywhere.
namespace hone {

struct TargetWinners {
  std::string target;  ///< As the user named it.
  Processor processor;
  int threads = 1;
  i64 l2_bytes = 0;  ///< The one figure of the machine that generated code depends on.
  std::vector<Record> records;

  /// It has nothing of the machine that makes the library.
  TargetSchedules schedules() const;
};

struct Winners {
  std::string name;
  std::map<std::string, i64> sizes;
  bool plain_arithmetic = false;
  SizeRanges ranges = {};
  i64 context = 0;
  bool quantize_activations = false;
  std::vector<TargetWinners> targets;
};

/// It leaves out where and when each was timed.
std::string to_record_file(const Winners& winners);

/// One for each name. Lines that are ordinary records are passed over. Throws InputError.
std::vector<Winners> parse_winners(const std::vector<std::string>& lines);

}  // namespace hone
