#include "store/store.h"

#include <fmt/format.h>

#include "support/json.h"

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
)"};

constexpr std::string_view columns =
    "workload, processor, threads, cold_cache, codegen, program, trace, outcome, message, seconds, times, "
    "confirmed_seconds, kernel, family, flop, node, device, unix_time, checked, predicted_seconds, job_seconds, "
    "build_seconds, run_seconds";
constexpr std::string_view has_key = "workload = ?1 AND processor = ?2 AND threads = ?3 AND cold_cache = ?4";

std::vector<Sqlite::Value> values_of(const RecordKey& key, std::initializer_list<Sqlite::Value> more) {
  std::vector<Sqlite::Value> values{key.workload, key.processor, i64{key.threads}, i64{key.cold_cache ? 1 : 0}};
  values.insert(values.end(), more);
  return values;
}

Record read_record(Sqlite::Row& row) {
  const auto outcome = [](const std::string& name) {
    const auto* found = std::ranges::find(outcome_names, name);
    return found == outcome_names.end() ? Outcome::crash : static_cast<Outcome>(found - outcome_names.begin());
  };
  return {{row.text(), row.text(), static_cast<int>(row.integer()), row.integer() != 0},
          static_cast<int>(row.integer()),
          row.text(),
          row.text(),
          outcome(row.text()),
          row.text(),
          row.real(),
          Json::parse(row.text()).get<std::vector<double>>(),
          row.real(),
          row.text(),
          row.text(),
          row.real(),
          row.text(),
          row.text(),
          row.integer(),
          row.integer() != 0,
          row.real(),
          row.real(),
          row.real(),
          row.real()};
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
      throw std::runtime_error(
          fmt::format("the database has schema version {}, but this Hone knows only up to {}; upgrade Hone",
                      version, schema_version()));
    }
    for (; version < schema_version(); ++version) {
      db_.run_script(fmt::format("{} PRAGMA user_version = {}", migrations[version], version + 1));
    }
  });
}

i64 Store::insert(const Record& record, const Sqlite::Value& job, const std::string& on_conflict) {
  return db_.run(fmt::format("INSERT INTO records ({}, job) VALUES "
                             "(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?) ON CONFLICT DO {}",
                             columns, on_conflict),
                 values_of(record.key, {i64{record.codegen},
                                        record.program,
                                        record.trace,
                                        std::string(name_of(record.outcome)),
                                        record.message,
                                        record.seconds,
                                        to_text(Json(record.times)),
                                        record.confirmed_seconds,
                                        record.kernel,
                                        record.family,
                                        record.flop,
                                        record.node,
                                        record.device,
                                        record.unix_time,
                                        i64{record.checked ? 1 : 0},
                                        record.predicted_seconds,
                                        record.job_seconds,
                                        record.build_seconds,
                                        record.run_seconds,
                                        job}));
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
        db_.run(fmt::format(
                    "UPDATE records SET confirmed_seconds = 0 WHERE {} AND codegen = ?5 AND confirmed_seconds > 0",
                    has_key),
                values_of(record.key, {i64{record.codegen}}));
      }
      insert(record, job.id,
             "UPDATE SET outcome = excluded.outcome, message = excluded.message, confirmed_seconds = "
             "excluded.confirmed_seconds "
             "WHERE excluded.confirmed_seconds > 0 OR excluded.outcome NOT IN ('ok', 'cut')");
    }
    db_.run("UPDATE jobs SET ended = ?, status = ? WHERE id = ?", {i64{job.ended ? 1 : 0}, job.status, job.id});
  });
}

i64 Store::add_job(const std::string& spec) {
  i64 id = 0;
  db_.run("INSERT INTO jobs (spec) VALUES (?) RETURNING id", {spec}, [&](Sqlite::Row row) { id = row.integer(); });
  return id;
}

RecordPage Store::select(const std::string& clauses, const std::vector<Sqlite::Value>& parameters) {
  RecordPage found;
  db_.run(fmt::format("SELECT id, {} FROM records WHERE {}", columns, clauses), parameters, [&](Sqlite::Row row) {
    found.last_id = row.integer();
    found.records.push_back(read_record(row));
  });
  return found;
}

std::vector<Record> Store::records_for(const RecordKey& key, i64 limit) {
  return select(
             fmt::format("{} ORDER BY outcome != 'ok', confirmed_seconds = 0, confirmed_seconds, seconds LIMIT ?5",
                         has_key),
             values_of(key, {limit}))
      .records;
}

std::vector<Record> Store::relatives(const RecordKey& key, const std::string& family, double flop, i64 limit) {
  return select(fmt::format("NOT ({}) AND processor = ?2 AND family = ?5 AND confirmed_seconds > 0 "
                            "ORDER BY max((flop + 1) / ?6, ?6 / (flop + 1)) LIMIT ?7",
                            has_key),
                values_of(key, {family, flop + 1, limit}))
      .records;
}

std::vector<Record> Store::latest_on_any_machine(const RecordKey& key) {
  return select(
             "workload = ?1 AND substr(processor, 1, length(?2)) = ?2 AND ?3 IN (0, threads) AND cold_cache = ?4 "
             "AND outcome = 'ok' ORDER BY id DESC LIMIT 1",
             values_of(key, {}))
      .records;
}

RecordPage Store::page(i64 job, i64 after_id, i64 limit) {
  return select(job == 0 ? "?1 = 0 AND id > ?2 ORDER BY id LIMIT ?3" : "job = ?1 AND id > ?2 ORDER BY id LIMIT ?3",
                {job, after_id, limit});
}

std::vector<StoredJob> Store::jobs(i64 id, bool unfinished_only) {
  std::vector<StoredJob> found;
  db_.run("SELECT id, ended, spec, status FROM jobs WHERE id BETWEEN ? AND ? AND ended <= ? ORDER BY id",
          {id, id == 0 ? INT64_MAX : id, i64{unfinished_only ? 0 : 1}},
          [&](Sqlite::Row row) { found.push_back({row.integer(), row.integer() != 0, row.text(), row.text()}); });
  return found;
}

}  // namespace hone
