#include "service/store/store.h"

#include <fmt/ranges.h>

#include <cmath>

#include "support/errors.h"
#include "support/ranges.h"

namespace hone {
namespace {

/// Entry n takes a database from version n to n + 1. Released entries never change.
constexpr std::array migrations{R"(
  CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, ended INTEGER NOT NULL DEFAULT 0, spec TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT '');
  CREATE TABLE records (
    id INTEGER PRIMARY KEY, job INTEGER REFERENCES jobs,
    workload TEXT NOT NULL, processor TEXT NOT NULL, threads INTEGER NOT NULL, cold_cache INTEGER NOT NULL,
    codegen INTEGER NOT NULL, program TEXT NOT NULL, trace TEXT NOT NULL, outcome TEXT NOT NULL, message TEXT NOT NULL,
    seconds REAL NOT NULL, times TEXT NOT NULL, confirmed_seconds REAL NOT NULL,
    kernel TEXT NOT NULL, family TEXT NOT NULL, flop REAL NOT NULL, node TEXT NOT NULL, device TEXT NOT NULL,
    unix_time INTEGER NOT NULL,
    UNIQUE (workload, processor, threads, cold_cache, codegen, program));
  CREATE INDEX records_of_job ON records (job);
  CREATE INDEX winners_of_family ON records (family) WHERE confirmed_seconds > 0;
)",
                                R"(
  ALTER TABLE records ADD checked INTEGER NOT NULL DEFAULT 1;
  ALTER TABLE records ADD predicted_seconds REAL NOT NULL DEFAULT 0;
  ALTER TABLE records ADD job_seconds REAL NOT NULL DEFAULT 0;
  ALTER TABLE records ADD build_seconds REAL NOT NULL DEFAULT 0;
  ALTER TABLE records ADD run_seconds REAL NOT NULL DEFAULT 0;
)",
                                R"(
CREATE INDEX records_by_rank ON records (
  workload, processor, threads, cold_cache, codegen,
  CASE WHEN outcome != 'ok' THEN 2 WHEN confirmed_seconds > 0 THEN 0 ELSE 1 END,
  CASE WHEN confirmed_seconds > 0 THEN confirmed_seconds ELSE seconds END);
DROP INDEX winners_of_family;
CREATE INDEX winners_of_family ON records (family, processor, flop) WHERE confirmed_seconds > 0;
ALTER TABLE jobs ADD checked_model TEXT NOT NULL DEFAULT '';
CREATE INDEX checks_of_model ON jobs (checked_model);
)"};

// SQLite uses `records_by_rank` only for these very expressions.
constexpr std::string_view standing_of_row =
    "CASE WHEN outcome != 'ok' THEN 2 WHEN confirmed_seconds > 0 THEN 0 ELSE 1 END";
constexpr std::string_view time_of_row = "CASE WHEN confirmed_seconds > 0 THEN confirmed_seconds ELSE seconds END";
enum Standing : std::uint8_t { won, worked, failed };

/// More records would not improve the cost model, and each takes a fraction of a millisecond to load.
constexpr i64 most_working_records = 600;
constexpr i64 most_failed_records = 200;
/// More than a job tries in a day. Beyond them, it may repeat a trial.
constexpr i64 most_listed_programs = 100'000;

constexpr std::string_view has_key = "workload = ?1 AND processor = ?2 AND threads = ?3 AND cold_cache = ?4";

std::vector<Sqlite::Value> values_of(const RecordKey& key, std::initializer_list<Sqlite::Value> more) {
  std::vector<Sqlite::Value> values{key.workload, key.processor_text(), key.threads, key.cold_cache};
  values.insert(values.end(), more);
  return values;
}

Sqlite::Value column_value(const auto& field) { return field; }
Sqlite::Value column_value(const std::vector<double>& times) { return to_text(Json(times)); }

/// In the order of `read_record` and `Store::insert`.
std::string record_columns() {
  std::string names = "workload, processor, threads, cold_cache, codegen, program, trace, outcome, seconds";
  const Record any;
  list_optional_fields(any, [&](const char* name, const auto&) { names.append(", ").append(name); });
  return names;
}

Record read_record(Sqlite::Row& row) {
  // Braces read the columns in order, which the arguments of a call would not.
  const RecordKey stored{row.text(), row.text(), static_cast<int>(row.integer()), row.integer() != 0};
  Record record{RecordKey::stored_as(stored.workload, stored.machine, stored.threads, stored.cold_cache),
                static_cast<int>(row.integer()), row.text(), row.text(),
                value_named<Outcome>(row.text()).value_or(Outcome::crash)};
  record.seconds = row.real();
  list_optional_fields(record, [&]<class T>(const char*, T& field) {
    if constexpr (std::is_integral_v<T>) field = static_cast<T>(row.integer());
    if constexpr (std::is_same_v<T, double>) field = row.real();
    if constexpr (std::is_same_v<T, std::string>) field = row.text();
    if constexpr (std::is_same_v<T, std::vector<double>>) Json::parse(row.text()).get_to(field);
  });
  return record;
}

}  // namespace

int Store::schema_version() { return count_of(migrations); }

Store::Store(const std::filesystem::path& path) : db_(path) {
  migrate();
  db_.run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
}

void Store::migrate() {
  db_.transaction([&] {
    i64 version = 0;
    db_.run("PRAGMA user_version", {}, [&](Sqlite::Row row) { version = row.integer(); });
    if (version < 0 || version > schema_version()) {
      throw runtime_failure("the database has schema version {}, but this Hone knows only up to {}; upgrade Hone",
                            version, schema_version());
    }
    for (; version < schema_version(); ++version) {
      db_.run_script(fmt::format("{} PRAGMA user_version = {}", migrations[version], version + 1));
    }
  });
}

i64 Store::insert(Record record, const Sqlite::Value& job, const std::string& on_conflict) {
  heal(record);
  std::vector<Sqlite::Value> values = values_of(record.key, {record.codegen, record.program, record.trace,
                                                             std::string(name_of(record.outcome)), record.seconds});
  list_optional_fields(record, [&](const char*, const auto& field) { values.push_back(column_value(field)); });
  values.push_back(job);
  return db_.run(fmt::format("INSERT INTO records ({}, job) VALUES ({}) ON CONFLICT DO {}", record_columns(),
                             fmt::join(std::string(values.size(), '?'), ","), on_conflict),
                 values);
}

i64 Store::merge(const std::vector<Record>& records) {
  i64 added = 0;
  db_.transaction([&] {
    for (const Record& record : records) added += insert(record, nullptr, "NOTHING");
  });
  return added;
}

void Store::save_progress(const StoredJob& job, const std::vector<Record>& records) {
  db_.transaction([&] {
    for (const Record& record : records) {
      if (record.confirmed_seconds > 0) {
        db_.run(fmt::format("UPDATE records SET confirmed_seconds = 0 WHERE {} AND codegen = ?5 AND {} = 0",
                            has_key, standing_of_row),
                values_of(record.key, {record.codegen}));
      }
      insert(record, job.id,
             "UPDATE SET (outcome, message, confirmed_seconds, seconds, times, checked) = (excluded.outcome, "
             "excluded.message, excluded.confirmed_seconds, excluded.seconds, excluded.times, excluded.checked) "
             "WHERE excluded.confirmed_seconds > 0 OR excluded.outcome NOT IN ('ok', 'cut') OR "
             "(outcome = 'ok' AND min(seconds, iif(confirmed_seconds > 0, confirmed_seconds, seconds)) < "
             "excluded.seconds / 2)");
    }
    db_.run("UPDATE jobs SET ended = ?, status = ?, checked_model = ? WHERE id = ?",
            {job.ended, job.status, job.checked_model, job.id});
  });
}

i64 Store::add_job(const std::string& spec) {
  i64 id = 0;
  db_.run("INSERT INTO jobs (spec) VALUES (?) RETURNING id", {spec}, [&](Sqlite::Row row) { id = row.integer(); });
  return id;
}

RecordPage Store::select(const std::string& clauses, const std::vector<Sqlite::Value>& parameters) {
  // Repairing a time may change the order, so the query is repeated until nothing needs repair.
  for (;;) {
    RecordPage found;
    std::vector<std::vector<Sqlite::Value>> healed;
    db_.run(fmt::format("SELECT id, {} FROM records WHERE {}", record_columns(), clauses), parameters,
            [&](Sqlite::Row row) {
              found.last_id = row.integer();
              if (Record& record = found.records.emplace_back(read_record(row)); heal(record))
                healed.push_back({record.seconds, record.confirmed_seconds, found.last_id});
            });
    if (healed.empty()) return found;
    db_.transaction([&] {
      for (const auto& values : healed)
        db_.run("UPDATE records SET seconds = ?, confirmed_seconds = ? WHERE id = ?", values);
    });
  }
}

std::vector<std::pair<RecordKey, int>> Store::groups_of(const std::string& workload) {
  std::vector<std::pair<RecordKey, int>> groups;
  // DISTINCT would walk through every record. This seeks to the next value of one column at a time.
  const std::array<std::string_view, 4> names{"processor", "threads", "cold_cache", "codegen"};
  const std::function<void(const std::string&, std::vector<Sqlite::Value>)> descend =
      [&](const std::string& tests, std::vector<Sqlite::Value> values) {
        if (values.size() > names.size()) {
          const auto number = [&](size_t at) { return static_cast<int>(std::get<i64>(values[at])); };
          groups.emplace_back(
              RecordKey::stored_as(workload, std::get<std::string>(values[1]), number(2), number(3) != 0),
              number(4));
          return;
        }
        const std::string_view name = names[values.size() - 1];
        const std::string next =
            fmt::format("SELECT {0} FROM records WHERE {1} AND {0} > ? ORDER BY {0} LIMIT 1", name, tests);
        // In SQLite's order, every number comes before any text.
        values.emplace_back(i64{INT64_MIN});
        for (bool found = true; std::exchange(found, false);) {
          db_.run(next, std::vector(values), [&](Sqlite::Row row) {
            values.back() = name == names[0] ? Sqlite::Value(row.text()) : Sqlite::Value(row.integer());
            found = true;
          });
          if (found) descend(fmt::format("{} AND {} = ?", tests, name), values);
        }
      };
  descend("workload = ?", {workload});
  std::ranges::reverse(groups);
  return groups;
}

RecordPage Store::ranked(const RecordKey& key, int codegen, int standing, std::pair<double, double> times,
                         i64 limit) {
  return select(fmt::format("{0} AND codegen = ?5 AND {1} = ?6 AND {2} >= ?7 AND {2} < ?8 ORDER BY {2} LIMIT ?9",
                            has_key, standing_of_row, time_of_row),
                values_of(key, {codegen, standing, times.first, times.second, limit}));
}

RecordPage Store::records_for(const RecordKey& key, double least_seconds) {
  RecordPage found;
  std::vector<Record> impossible;
  for (const auto& [own, codegen] : groups_of(key.workload)) {
    if (own != key) continue;
    // Impossibly fast records are read first, since repairing them may move them into the ranges read below.
    for (const Standing standing : {won, worked})
      append_all(impossible, ranked(key, codegen, standing, {0, least_seconds}, most_failed_records).records);
    bool is_partial = false;
    for (const Standing standing : {won, worked, failed}) {
      const i64 limit = standing == worked ? most_working_records : most_failed_records;
      std::vector<Record> part =
          ranked(key, codegen, standing, {standing == failed ? 0 : least_seconds, INFINITY}, limit).records;
      is_partial = is_partial || count_of(part) == limit;
      append_all(found.records, std::move(part));
    }
    if (!is_partial) continue;
    db_.run(fmt::format("SELECT program FROM records WHERE {} AND codegen = ?5 LIMIT ?6", has_key),
            values_of(key, {codegen, most_listed_programs}),
            [&, version = codegen](Sqlite::Row row) { found.programs[version].push_back(row.text()); });
  }
  for (Record& record : impossible) record.codegen = Record::no_codegen;
  append_all(found.records, std::move(impossible));
  return found;
}

std::vector<Record> Store::relatives(const RecordKey& key, const std::string& family, double flop, i64 limit) {
  std::vector<Record> found;
  for (const char* side : {"flop >= ?6 ORDER BY flop", "flop < ?6 ORDER BY flop DESC"}) {
    const std::string clauses = fmt::format(
        "NOT ({}) AND processor = ?2 AND family = ?5 AND confirmed_seconds > 0 AND {} LIMIT ?7", has_key, side);
    append_all(found, select(clauses, values_of(key, {family, flop, limit})).records);
  }
  std::ranges::stable_sort(
      found, {}, [&](const Record& record) { return std::abs(std::log((record.flop + 1) / (flop + 1))); });
  found.resize(std::min<size_t>(found.size(), limit));
  return found;
}

RecordPage Store::recent(RecordKey key, int codegen, i64 per_kernel) {
  // Every job reads these before it starts, so they must take only some tens of milliseconds.
  constexpr i64 searched_records = 20'000;
  constexpr i64 most_records = 640;
  const std::string query = R"(
    SELECT id FROM (
      SELECT id, row_number() OVER (PARTITION BY workload, processor, threads ORDER BY id) AS place FROM records
      WHERE id > (SELECT max(id) FROM records) - ?1 AND processor IN (?2, ?3) AND codegen = ?4 AND NOT cold_cache
        AND outcome = 'ok' AND job IS NOT NULL)
    WHERE place <= ?5 ORDER BY id DESC LIMIT ?6)";
  const auto processor = [&](bool cold_weights) {
    key.cold_weights = cold_weights;
    return key.processor_text();
  };
  std::vector<i64> ids;
  db_.run(query, {searched_records, processor(false), processor(true), codegen, per_kernel, most_records},
          [&](Sqlite::Row row) { ids.push_back(row.integer()); });
  const std::string chosen = fmt::format("id IN ({})", fmt::join(ids, ","));
  RecordPage found = select(chosen, {});
  db_.run("SELECT spec FROM jobs WHERE id IN (SELECT job FROM records WHERE " + chosen + ")", {},
          [&](Sqlite::Row row) { found.specs.push_back(row.text()); });
  return found;
}

std::vector<Record> Store::best_of_each_key(const std::string& workload) {
  std::map<i64, Record, std::greater<>> by_id;
  for (const auto& [key, codegen] : groups_of(workload)) {
    RecordPage best = ranked(key, codegen, won, {0, INFINITY}, 1);
    if (best.records.empty()) best = ranked(key, codegen, worked, {0, INFINITY}, 1);
    if (!best.records.empty()) by_id[best.last_id] = best.records[0];
  }
  return mapped(by_id, [](auto& entry) { return std::move(entry.second); });
}

RecordPage Store::page(i64 job, i64 after_id, i64 limit) {
  return select(job == 0 ? "?1 = 0 AND id > ?2 ORDER BY id LIMIT ?3" : "job = ?1 AND id > ?2 ORDER BY id LIMIT ?3",
                {job, after_id, limit});
}

std::vector<StoredJob> Store::select_jobs(const std::string& test, const std::vector<Sqlite::Value>& parameters) {
  std::vector<StoredJob> found;
  db_.run(fmt::format("SELECT id, ended, spec, status, checked_model FROM jobs WHERE {} ORDER BY id", test),
          parameters, [&](Sqlite::Row row) {
            found.push_back({row.integer(), row.integer() != 0, row.text(), row.text(), row.text()});
          });
  return found;
}

std::vector<StoredJob> Store::jobs(i64 id, bool unfinished_only) {
  return select_jobs("id BETWEEN ? AND ? AND ended <= ?", {id, id == 0 ? INT64_MAX : id, !unfinished_only});
}

std::vector<StoredJob> Store::checks_of(const std::string& model) {
  return select_jobs("checked_model = ?", {model});
}

}  // namespace hone
