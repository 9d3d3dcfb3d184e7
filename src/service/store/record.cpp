#include "service/store/record.h"

#include "support/errors.h"

namespace hone {
namespace {

constexpr std::string_view estimated_mark = "estimated: ";
constexpr std::string_view runner_mark = "runner ";
constexpr std::string_view cold_weights_mark = ", cold weights";

Json parse_object(std::string_view line) {
  if (line.size() > max_record_bytes) throw input_error("a record has {} bytes at most", max_record_bytes);
  const auto refuse_nesting = [](int depth, Json::parse_event_t, Json&) {
    if (depth > 8) throw InputError("a record is not nested this deeply");
    return true;
  };
  Json object = Json::parse(line, refuse_nesting, /*allow_exceptions=*/false);
  if (!object.is_object()) throw InputError("this is not a whole JSON object");
  return object;
}

template <class T>
void read(const Json& object, const char* name, T& field, bool required = true) {
  if (!object.contains(name)) {
    if (required) throw input_error("the field '{}' is missing", name);
    return;
  }
  const Json& value = object[name];
  bool in_range = !value.is_number() || value >= 0;
  if constexpr (std::is_same_v<T, int> || std::is_same_v<T, i64>) {
    in_range = in_range && value.is_number_integer() && value <= std::numeric_limits<T>::max();
  }
  try {
    if (in_range) return void(value.get_to(field));
  } catch (const Json::type_error&) {
    throw input_error("the field '{}' has the wrong type", name);
  }
  throw input_error("the field '{}' is out of range", name);
}

}  // namespace

std::string RecordKey::processor_text() const {
  const std::string timer =
      !runner.empty() ? fmt::format("{}{}: ", runner_mark, runner) : std::string(estimated ? estimated_mark : "");
  return timer + machine + std::string(cold_weights ? cold_weights_mark : "");
}

RecordKey RecordKey::stored_as(std::string workload, std::string_view text, int threads, bool cold_cache) {
  RecordKey key{std::move(workload), "", threads, cold_cache, text.ends_with(cold_weights_mark)};
  if (key.cold_weights) text.remove_suffix(cold_weights_mark.size());
  key.estimated = text.starts_with(estimated_mark);
  if (key.estimated) {
    text.remove_prefix(estimated_mark.size());
  } else if (const size_t end = text.find(": ", runner_mark.size() + 1);
             text.starts_with(runner_mark) && end != std::string_view::npos) {
    key.runner = text.substr(runner_mark.size(), end - runner_mark.size());
    text.remove_prefix(end + 2);
  }
  key.machine = text;
  return key;
}

bool heal(Record& record) {
  if (record.outcome != Outcome::ok || record.times.empty()) return false;
  const double fastest = std::ranges::min(record.times);
  const bool is_time_false = record.seconds < fastest / 2;
  const bool is_win_false = record.confirmed_seconds > 0 && record.confirmed_seconds < fastest / 2;
  if (is_time_false) record.seconds = fastest;
  if (is_win_false) record.confirmed_seconds = 0;
  return is_time_false || is_win_false;
}

std::string to_line(const Record& record) {
  Json line{{"format", record_format},
            {"kernel", record.kernel},
            {"workload", record.key.workload},
            {"processor", record.key.processor_text()},
            {"threads", record.key.threads},
            {"cold_cache", record.key.cold_cache},
            {"codegen", record.codegen},
            {"program", record.program},
            {"outcome", name_of(record.outcome)},
            {"seconds", record.seconds},
            {"estimated", record.key.estimated}};
  list_optional_fields(record, [&](const char* name, const auto& value) { line[name] = value; });
  line["trace"] = record.trace;
  return to_text(line);
}

Record parse_record(std::string_view line) {
  const Json object = parse_object(line);
  int format = 0;
  read(object, "format", format);
  if (format != record_format) throw input_error("format {} is unknown to this version of Hone", format);

  Record record;
  std::string outcome;
  read(object, "workload", record.key.workload);
  read(object, "processor", record.key.machine);
  read(object, "threads", record.key.threads);
  read(object, "cold_cache", record.key.cold_cache);
  record.key =
      RecordKey::stored_as(record.key.workload, record.key.machine, record.key.threads, record.key.cold_cache);
  read(object, "codegen", record.codegen);
  read(object, "program", record.program);
  read(object, "trace", record.trace);
  read(object, "outcome", outcome);
  read(object, "seconds", record.seconds);
  list_optional_fields(record, [&](const char* name, auto& field) { read(object, name, field, false); });

  record.outcome = value_named<Outcome>(outcome).value_or(Outcome::dropped);
  if (record.outcome == Outcome::dropped) throw input_error("'{:.40}' is not an outcome", outcome);
  if (record.outcome == Outcome::ok && record.seconds <= 0) throw InputError("a successful trial has no time");
  parse_trace(record.trace);
  return record;
}

}  // namespace hone
