#pragma once

#include "support/fields.h"
#include "trial/requests/measurement.h"

namespace hone {

/// Times are ranked together only within one key.
struct RecordKey {
  std::string workload;  ///< `Kernel::key`.
  std::string machine;   ///< `Target::identity`.
  int threads = 1;
  bool cold_cache = false;
  bool cold_weights = false;
  bool estimated = false;   ///< A static model gave its times.
  std::string runner = {};  ///< The plug-in that gave them, if one did.

  /// The stored formats keep the machine and the last three fields in one text, such as "estimated: znver3
  /// (x86-64-v3) on MODEL, cold weights". They call it the processor.
  std::string processor_text() const;
  static RecordKey stored_as(std::string workload, std::string_view processor_text, int threads, bool cold_cache);

  /// A runner's name may contain ": " and be split differently when it is read back, so the stored texts are
  /// compared.
  friend bool operator==(const RecordKey& a, const RecordKey& b) {
    return std::tie(a.workload, a.threads, a.cold_cache) == std::tie(b.workload, b.threads, b.cold_cache) &&
           a.processor_text() == b.processor_text();
  }
};

/// One trial.
struct Record {
  /// Stands for the code generator of a record whose time cannot be true, so that it is timed again like any stale
  /// one.
  static constexpr int no_codegen = -1;

  RecordKey key;
  int codegen = 0;
  std::string program;  ///< A hash of the loop tree. With the key and `codegen`, it identifies the record.
  std::string trace;
  Outcome outcome = Outcome::ok;
  std::string message;
  double seconds = 0;
  std::vector<double> times;
  /// Set on the winner of the latest finals for this key, and 0 on all others.
  double confirmed_seconds = 0;

  std::string kernel;
  std::string family;
  double flop = 0;
  std::string node;
  std::string device;
  i64 unix_time = 0;

  bool checked = true;
  /// These are 0 if unknown.
  double predicted_seconds = 0;
  double job_seconds = 0;  ///< How long its job had run when the result came.
  double build_seconds = 0;
  double run_seconds = 0;

  double best_known_seconds() const { return confirmed_seconds > 0 ? confirmed_seconds : seconds; }
  friend bool operator==(const Record&, const Record&) = default;
};

/// The fields that a record file may leave out. Files and the database both store them under these names.
void list_optional_fields(auto& object, const auto& field) {
  HONE_FIELDS(confirmed_seconds, times, message, kernel, family, flop, node, device, unix_time, checked,
              predicted_seconds, job_seconds, build_seconds, run_seconds)
}

constexpr int record_format = 1;
constexpr size_t max_record_bytes = 4 << 20;

/// Repairs a time that is under half of the record's fastest sample, which only a wrong correction for load can
/// cause. That sample replaces it, and a confirmed time that low is cleared. False if nothing was wrong.
bool heal(Record& record);

/// A line of a record file, without its end.
std::string to_line(const Record& record);

/// Throws InputError.
Record parse_record(std::string_view line);

}  // namespace hone
