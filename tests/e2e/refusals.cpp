#include <sys/socket.h>

#include "service/control/connection.h"
#include "service/control/protocol.h"
#include "tests/e2e/cli.h"

namespace hone::test {

TEST_CASE("bad usage and bad input exit with 2, and name the cause") {
  const Cli cli;
  const std::string good = example("dense.hone");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{}, "a command is needed"},
      {{"tnue"}, "tnue"},
      {{"tune"}, "FILE is required"},
      {{"tune", cli.path("missing.hone")}, "No such file"},
      {{"tune", cli.path("")}, "Is a directory"},
      {{"tune", "/dev/zero"}, "larger than the limit"},
      {{"tune", cli.file("bad.hone", "output Y[] = Z")}, "bad.hone:1:14: 'Z' is not defined"},
      {{"tune", good, good}, "two kernels of this job are named 'dense'"},
      {{"tune", good, "-D", "Q=1"}, "there is no such size"},
      {{"tune", good, "-D", "M"}, "expected NAME=VALUE"},
      {{"tune", good, "-D", "M=0"}, "an extent is at least 1"},
      {{"tune", good, "-D", "M=100000000"}, "machine's memory"},
      {{"tune", good, "--time", "soon"}, "--time"},
      {{"tune", good, "--trials", "0"}, "--trials"},
      {{"tune", good, "--strategy", "luck"}, "unknown strategy 'luck'"},
      {{"tune", good, "--cost-model", "luck"}, "unknown cost model 'luck'"},
      {{"tune", good, "--target", "cpu:z80"}, "no processor 'z80'"},
      {{"tune", good, "-o", good}, "cannot write to the folder"},
      {{"tune", cli.file("free.hone", "output Y[] = 1"), "--name", "free", "-o", cli.path("out")},
       "libraries use that name"},
      {{"status", "7"}, "there is no job 7"},
      {{"trials", "0"}, "there is no job 0"},
      {{"db", "import", good}, "holds no valid record"},
  };
  for (auto [words, cause] : cases) {
    CAPTURE(words);
    words.emplace_back("--json");
    const Finished finished = cli.run(words);
    CHECK(finished.status == 2);
    CHECK_THAT(finished.err, Catch::Contains(cause));
    CHECK(Json::parse(finished.out).contains("error"));
  }
  CHECK(cli.json({"jobs"})["jobs"].empty());
  CHECK_THAT(cli.run({"tune", "--help"}).out, Catch::Contains("--cold-cache"));
}

TEST_CASE("a daemon that cannot open its database says so, and leaves the file alone") {
  const Cli cli;
  std::filesystem::create_directory(cli.state());
  const std::string text(4096, 'x');
  write_file(cli.state() + "/hone.db", text);
  const Finished finished = cli.run({"jobs"});
  CHECK(finished.status == 1);
  CHECK_THAT(finished.err, Catch::Contains("not a database"));
  CHECK(read_file(cli.state() + "/hone.db") == text);
}

TEST_CASE("the control socket is its owner's, refuses malformed messages, and its daemon exits when idle") {
  const Cli cli;
  const StateFolder state(cli.state());
  std::optional<Connection> client = Connection::connect_or_start(state, sibling_program("honed"));
  using std::filesystem::perms;
  CHECK(std::filesystem::status(state.path() / "control.sock").permissions() ==
        (perms::owner_read | perms::owner_write));
  CHECK_THAT(run_program({sibling_program("honed"), "--state", cli.state()}).err,
             Catch::Contains("another daemon already serves"));

  {
    Channel raw(state.connect());
    const auto error_for = [&](const std::string& message) {
      if (!message.empty()) raw.send(message);
      return control::unpack(raw.receive().value())["error"].get<std::string>();
    };
    CHECK_THAT(error_for("hello"), Catch::Contains("malformed"));
    CHECK_THAT(error_for(std::string(1'000'000, '\x91')), Catch::Contains("malformed"));
    CHECK_THAT(error_for(control::pack({{"version", 99}})), Catch::Contains("version 1 of the control protocol"));
    CHECK_THAT(error_for(control::pack({{"version", 1}, {"command", "job"}, {"job", "x"}})),
               Catch::Contains("malformed request"));
    send(raw.socket().get(), "\xFF\xFF\xFF\xFF", 4, 0);
    CHECK_THAT(error_for(""), Catch::Contains("beyond the limit"));
  }
  CHECK(client->call("jobs")["jobs"].empty());
  client.reset();
  state.lock(true);
  CHECK_FALSE(Connection::connect(state));
}

TEST_CASE("a binary file is named as such, whatever its size") {
  const Cli cli;
  std::string bytes = read_file(sibling_program("honed"));
  bytes.resize(GENERATE(300, 2 << 20));
  const Finished refused = cli.run({"tune", cli.file("model.pt", bytes)});
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, Catch::Contains("model.pt is a binary file"));
}

}  // namespace hone::test
