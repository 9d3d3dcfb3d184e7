#include <regex>

#include "service/store/sqlite.h"
#include "tests/e2e/cli.h"

namespace hone::test {

TEST_CASE("records move between databases, and a damaged line costs only itself") {
  const Cli first;
  const std::string kernel = first.file("m.hone", matmul(19, 33, 21));
  first.json({"tune", kernel, "--trials", "6"});
  CHECK(first.json({"db", "export", first.path("all.jsonl")})["records"] == 6);
  const std::string lines = read_file(first.path("all.jsonl"));

  const Cli second;
  const std::string damaged =
      second.file("damaged.jsonl", "\xEF\xBB\xBF" + std::regex_replace(lines, std::regex("\n"), "\r\n") + "\r\n" +
                                       lines.substr(0, 90));
  const Finished imported = second.run({"db", "import", damaged, "--json"});
  CHECK(imported.status == 0);
  CHECK_THAT(imported.err, Catch::Contains("damaged.jsonl:8: skipped"));
  CHECK(Json::parse(imported.out)["added"] == 6);
  CHECK(second.json({"db", "import", damaged})["added"] == 0);
  second.json({"db", "export", second.path("again.jsonl")});
  CHECK(read_file(second.path("again.jsonl")) == lines);
  CHECK(second.json({"show", kernel}) == first.json({"show", kernel}));

  const Cli third;
  CHECK(third.json({"tune", kernel, "--trials", "2", "--preload", damaged})["tasks"][0]["preloaded"] == 6);
  CHECK(third.json({"tune", kernel, "--trials", "2", "--threads", "5"})["tasks"][0]["preloaded"] == 0);
}

TEST_CASE("a record from another code generator is checked again before it is exported") {
  const Cli cli;
  const std::string kernel = cli.file("m.hone", matmul(19, 33, 21));
  cli.json({"tune", kernel, "--trials", "3"});
  cli.json({"stop"});
  Sqlite(cli.state() + "/hone.db").run_script("UPDATE records SET codegen = 0, seconds = 1e-12");
  cli.json({"export", kernel, "-o", cli.path("out")});
  CHECK(cli.json({"trials", "2"})["trials"].size() == 3);
  CHECK(cli.json({"show", kernel})["best_seconds"] > 1e-9);
}

TEST_CASE("what the first formats stored still opens whole") {
  const std::string stored = HONE_SOURCE_DIR "/tests/e2e/stored/";
  const Cli from_database;
  std::filesystem::create_directory(from_database.state());
  Sqlite(from_database.state() + "/hone.db").run_script(read_file(stored + "schema-1.sql"));
  CHECK(from_database.json({"status", "1"})["tasks"][0]["trials"] == 3);
  const Json trials = from_database.json({"trials", "1"})["trials"];
  REQUIRE(trials.size() == 3);
  CHECK(trials[0]["checked"] == true);
  from_database.json({"report", "1", "-o", from_database.path("report.html")});
  for (const Json& trial : trials) tree_of(kernel_of(matmul(19, 33, 21)), trial["trace"].get<std::string>());
  CHECK(trials[0]["workload"] == kernel_of(matmul(19, 33, 21)).key());
  CHECK(from_database.json({"db", "import", stored + "records-1.jsonl"}) ==
        Json{{"records", 3}, {"added", 0}, {"damaged", Json::array()}});
}

TEST_CASE("what the second schema stored still opens whole") {
  const Cli cli;
  std::filesystem::create_directory(cli.state());
  Sqlite(cli.state() + "/hone.db").run_script(read_file(HONE_SOURCE_DIR "/tests/e2e/stored/schema-2.sql"));
  CHECK(cli.json({"status", "1"})["plugins"][0]["name"] == "Board");
  const Json trials = cli.json({"trials", "1"})["trials"];
  REQUIRE(trials.size() == 3);
  CHECK((trials[2]["checked"] == false && trials[2]["predicted_seconds"] > 0 && trials[2]["job_seconds"] > 0));
  cli.json({"report", "1", "-o", cli.path("report.html")});
}

TEST_CASE("records for a processor that is not here are pointed out, and exported") {
  const Cli cli;
  const std::string kernel = cli.file("m.hone", matmul(19, 33, 21));
  cli.json({"tune", kernel, "--trials", "1", "--target", "aarch64:graviton2"});
  cli.json({"stop"});
  Sqlite(cli.state() + "/hone.db")
      .run_script("UPDATE records SET codegen = 3, threads = 7, processor = 'neoverse-n1 (neon) on a server'");
  const Finished refused = cli.run({"export", kernel, "-o", cli.path("out")});
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Catch::Contains("on a server; to use that, give --target aarch64:graviton2 --threads 7"));
  cli.json({"export", kernel, "-o", cli.path("out"), "--target", "aarch64:graviton2", "--threads", "7"});
}

TEST_CASE("a winner whose time is impossible is timed again") {
  const Cli cli;
  const std::string kernel = cli.file("m.hone", matmul(64, 64, 64));
  cli.json({"tune", kernel, "--trials", "3"});
  cli.json({"stop"});
  Sqlite(cli.state() + "/hone.db")
      .run_script("UPDATE records SET seconds = 8e-10, confirmed_seconds = 8e-10, times = '[8e-10]'");
  CHECK(cli.json({"show", kernel})["best_seconds"] > 1e-7);
  const Json trials = cli.json({"trials", "1"})["trials"];
  for (const Json& trial : trials) CHECK(trial["seconds"] > 1e-7);
}

TEST_CASE("what the third schema stored still opens whole") {
  const Cli cli;
  std::filesystem::create_directory(cli.state());
  Sqlite(cli.state() + "/hone.db").run_script(read_file(HONE_SOURCE_DIR "/tests/e2e/stored/schema-3.sql"));
  CHECK(cli.json({"status", "1"})["model"]["check"] == "passed");
  CHECK(cli.json({"trials", "1"})["trials"].size() == 2);
}

}  // namespace hone::test
