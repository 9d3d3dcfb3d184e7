#include "service/store/store.h"

#include <catch2/catch.hpp>

#include "hone/error.h"
#include "kernel/language/parse.h"
#include "service/tuning/recall.h"
#include "support/files.h"
#include "support/json.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

Record record_of(const std::string& program, double seconds) {
  return {.key = {"w", "p'; DROP TABLE records; --", 2, false},
          .codegen = 1,
          .program = program,
          .trace = "tile tensor=2 axis=0 sizes=4\n",
          .message = "\"quoted\"\n",
          .seconds = seconds,
          .times = {seconds, 2 * seconds},
          .kernel = "k",
          .family = "f",
          .flop = 1e9,
          .node = "n",
          .device = "cpu",
          .unix_time = 5};
}

}  // namespace

TEST_CASE("a job learns from the first trials of the kernels that were lately timed on its machine") {
  Store store(":memory:");
  const Target target = fixed_target();
  for (int rows = 20; rows < 30; ++rows) {
    const JobSpec spec{{source_of(matmul(rows, 32, 32))}};
    const Task task{parse_kernel(spec.sources[0]), target};
    Space space(task);
    Rng rng(rows);
    std::vector<Record> records;
    while (records.size() < 20) {
      const std::optional<Candidate> drawn = space.sample(rng);
      if (!drawn) continue;
      Record& record = records.emplace_back(record_of(std::to_string(records.size()), 1e-5 * (1 + rng.unit())));
      record.key = {task.kernel.key(), rows == 29 ? "elsewhere" : "here", 2, false, rows % 2 == 0};
      record.trace = to_text(drawn->trace);
    }
    records[0].outcome = Outcome::wrong;
    store.save_progress({store.add_job(to_text(Json(spec)))}, records);
  }
  const RecordPage recent = store.recent({"new", "here"}, 1, Experience::timings_per_task);
  CHECK(recent.specs.size() == 9);
  CHECK(recent.records.size() == 9 * size_t{Experience::timings_per_task});
  CHECK(store.recent({"new", "here"}, 2, 1).records.empty());
  Experience experience;
  recall(recent, target, experience);
  CHECK(!experience.forest()->leaves.empty());
}

TEST_CASE("records come back whole, by key, best first, after reopening") {
  const ScratchFolder folder;
  std::vector<Record> records{record_of("a", 0.3), record_of("b", 0.1), record_of("c", 0)};
  records[2].outcome = Outcome::wrong;
  for (int part = 0; part < 4; ++part) records.push_back(record_of("a", 0.01));
  records[3].key.workload = "other";
  records[4].key.machine = "other";
  records[5].key.threads = 1;
  records[6].key.cold_cache = true;
  CHECK(Store(folder / "db").merge(records) == 7);

  Store store(folder / "db");
  CHECK(store.merge(records) == 0);
  CHECK(store.records_for(records[0].key).records == std::vector{records[1], records[0], records[2]});
  const RecordPage first = store.page(0, 0, 4);
  CHECK(store.page(0, first.last_id, 100).records == std::vector(records.begin() + 4, records.end()));
}

TEST_CASE("the latest finals decide the winner, and can convict a record") {
  const ScratchFolder folder;
  Store store(folder / "db");
  const StoredJob job{store.add_job("{}"), true, "", "status"};
  Record early = record_of("a", 0.1);
  Record late = record_of("b", 0.2);
  early.confirmed_seconds = 0.1;
  store.save_progress(job, {early, late});
  late.confirmed_seconds = 0.3;
  store.save_progress(job, {late});
  CHECK(store.records_for(late.key).records.front() == late);
  CHECK(store.relatives({"larger", late.key.machine, 2, false}, "f", 2e9, 5) == std::vector{late});
  CHECK(store.relatives(late.key, "f", 1e9, 5).empty());

  late.confirmed_seconds = 0;
  late.outcome = Outcome::wrong;
  store.save_progress(job, {late});
  CHECK(store.records_for(late.key).records.front().program == "a");
  CHECK(store.jobs(job.id).at(0).status == "status");
  CHECK(store.jobs(0, true).empty());
}

TEST_CASE("a database from a later version is refused") {
  const ScratchFolder folder;
  Sqlite(folder / "db").run_script("PRAGMA user_version = 999");
  CHECK_THROWS_WITH(Store(folder / "db"), Catch::Contains("schema version 999"));
}

TEST_CASE("a record's line is read back whole, and refused if it is torn anywhere") {
  const Record record = record_of("a", 1.25e-7);
  const std::string line = to_line(record);
  CHECK(parse_record(line + "\r") == record);
  for (size_t length = 0; length < line.size(); ++length)
    REQUIRE_THROWS_AS(parse_record(line.substr(0, length)), InputError);
}

TEST_CASE("a damaged record is refused with its cause") {
  const auto [field, value, cause] = GENERATE(table<std::string, Json, std::string>({
      {"format", 2, "format 2 is unknown"},
      {"seconds", "fast", "'seconds' has the wrong type"},
      {"seconds", -1, "'seconds' is out of range"},
      {"seconds", 0, "has no time"},
      {"threads", 1e30, "'threads' is out of range"},
      {"outcome", "great", "is not an outcome"},
      {"trace", "twist", "unknown primitive"},
  }));
  Json object = Json::parse(to_line(record_of("a", 1)));
  object[field] = value;
  CHECK_THROWS_WITH(parse_record(object.dump()), Catch::Contains(cause));
  CHECK_THROWS_WITH(parse_record(std::string(100'000, '[')), Catch::Contains("nested"));
}

TEST_CASE("a time that its own samples belie is healed, and its win is void") {
  const ScratchFolder folder;
  Store store(folder / "db");
  store.merge({record_of("slow", 8e-6), record_of("fast", 3e-6)});
  Sqlite(folder / "db")
      .run_script("UPDATE records SET seconds = 8e-10, confirmed_seconds = 8e-10 WHERE program = 'slow'");
  CHECK(store.records_for(record_of("", 0).key).records ==
        std::vector{record_of("fast", 3e-6), record_of("slow", 8e-6)});
  CHECK(Sqlite(folder / "db").run("DELETE FROM records WHERE seconds < 1e-6 OR confirmed_seconds > 0") == 0);
}

TEST_CASE("a time below the roofline counts as stale until it is measured again") {
  const ScratchFolder folder;
  Store store(folder / "db");
  const RecordKey key = record_of("", 0).key;
  store.merge({record_of("false", 1e-9), record_of("true", 3e-6)});
  const std::vector<Record> records = store.records_for(key, 1e-7).records;
  CHECK((records.at(0).program == "true" && records.at(1).codegen == Record::no_codegen));
  store.save_progress({store.add_job("{}")}, {record_of("false", 2e-6)});
  CHECK(store.records_for(key, 1e-7).records == std::vector{record_of("false", 2e-6), record_of("true", 3e-6)});
}

TEST_CASE("of very many records only the best are read, and the rest are named") {
  const ScratchFolder folder;
  Store store(folder / "db");
  std::vector<Record> records;
  for (int at = 3000; at > 0; --at) records.push_back(record_of(std::to_string(at), at));
  records.push_back(record_of("elsewhere", 1));
  records.back().key.machine = "other";
  store.merge(records);
  const RecordPage page = store.records_for(records[0].key);
  CHECK((page.records.size() < 1000 && page.records.front().program == "1" && page.programs.at(1).size() == 3000));
  CHECK(store.best_of_each_key("w") == std::vector{records.back(), record_of("1", 1)});
}

TEST_CASE("a damaged database says how to recover") {
  const ScratchFolder folder;
  write_file(folder / "my db", std::string(5000, 'x'));
  CHECK_THROWS_WITH(Store(folder / "my db"), Catch::Contains("my db is damaged") && Catch::Contains("| sqlite3 '"));
}

TEST_CASE("a record's key keeps its flags in the text that releases have stored") {
  const std::vector<std::pair<std::string, RecordKey>> keys{
      {"znver3 (x86-64-v3) on EPYC", {.machine = "znver3 (x86-64-v3) on EPYC"}},
      {"estimated: a76, cold weights", {.machine = "a76", .cold_weights = true, .estimated = true}},
      {"runner Board: a76 on x: y", {.machine = "a76 on x: y", .runner = "Board"}}};
  for (const auto& [text, key] : keys) {
    CHECK(key.processor_text() == text);
    const RecordKey read = RecordKey::stored_as("", text, 1, false);
    CHECK(std::tie(read.machine, read.cold_weights, read.estimated, read.runner) ==
          std::tie(key.machine, key.cold_weights, key.estimated, key.runner));
  }
}

}  // namespace hone::test
