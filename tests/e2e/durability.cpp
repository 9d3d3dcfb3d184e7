#include <fmt/format.h>
#include <sys/resource.h>

#include <fstream>
#include <future>
#include <random>
#include <thread>

#include "service/cluster/sockets.h"
#include "service/control/connection.h"
#include "service/control/protocol.h"
#include "tests/e2e/daemon.h"

namespace hone::test {
namespace {

const std::string dense = example("dense.hone");

Json job_status(const Cli& cli, int job) { return cli.json({"status", std::to_string(job), "--no-start"}); }

std::vector<std::string> children_of(int pid) {
  std::vector<std::string> children;
  for (const auto& thread : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid))) {
    std::ifstream listed(thread.path() / "children");
    children.insert(children.end(), std::istream_iterator<std::string>(listed), {});
  }
  return children;
}

}  // namespace

TEST_CASE("a daemon that is killed fifty times loses no trial that it reported, and ends each job at its budget") {
  const Cli cli;
  std::mt19937 rng(1);
  std::optional<Daemon> daemon;
  const auto restart = [&] {
    daemon.emplace(std::vector<std::string>{"--state", cli.state()}, simulated_children,
                   std::vector<std::string>{"SIMULATED_MILLISECONDS=5"});
  };
  restart();
  await_daemon(cli);
  for (const char* rows : {"-DM=48", "-DM=80"})
    cli.json({"submit", dense, rows, "--trials", "1000", "--strategy", "replay-trace"});
  std::array<Json, 2> reported{0, 0};
  for (int kills = 0; kills < 50; ++kills) {
    // Some are killed while they start.
    if (kills % 5 != 4) await_daemon(cli);
    std::this_thread::sleep_for(std::chrono::milliseconds(rng() % (kills % 5 == 4 ? 40 : 350)));
    for (int job = 1; job <= 2 && kills % 5 != 4; ++job) {
      const Json trials = job_status(cli, job)["tasks"][0]["trials"];
      REQUIRE(trials >= std::exchange(reported.at(job - 1), trials));
    }
    restart();
  }
  CHECK(reported[0] < 1000);
  await_daemon(cli);
  for (const int job : {1, 2}) check_whole(cli, job);
}

TEST_CASE("no child outlives a daemon that is killed, and a second daemon is refused") {
  const Cli cli;
  Daemon daemon({"--state", cli.state()}, "");
  await_daemon(cli);
  Daemon second({"--state", cli.state()}, "");
  CHECK(second.wait() == 1);
  CHECK_THAT(second.log(), Catch::Contains("another daemon already serves"));

  cli.json({"submit", dense, "--time", "1h"});
  cli.await_trials(1, 3);
  const std::vector<std::string> children = children_of(daemon.pid());
  CHECK(children.size() >= 2);
  daemon.signal(SIGKILL);
  // One that has died has no program, even before it is reaped.
  for (const std::string& child : children)
    await([&] { return !std::filesystem::exists("/proc/" + child + "/exe"); });
}

TEST_CASE("clients that start a daemon at the same moment end up with one") {
  const Cli cli;
  std::vector<std::future<Connection>> starting(8);
  for (auto& each : starting)
    each = std::async(std::launch::async, Connection::connect_or_start, StateFolder(cli.state()),
                      sibling_program("honed"));
  std::vector<Connection> connections;
  connections.reserve(starting.size());
  for (auto& each : starting) connections.push_back(each.get());
  for (Connection& each : connections) CHECK(each.call("status")["pid"] == connections[0].call("status")["pid"]);
}

TEST_CASE("a pause outlasts a restart, and a higher priority goes first") {
  const Cli cli;
  std::optional<Daemon> daemon(std::in_place, std::vector<std::string>{"--state", cli.state()}, simulated_children);
  await_daemon(cli);
  cli.json({"submit", dense, "--trials", "1500", "--strategy", "replay-trace"});
  cli.await_trials(1, 5);
  const Json paused = cli.json({"pause", "1"});
  CHECK(paused["state"] == "paused");
  daemon.emplace(std::vector<std::string>{"--state", cli.state()}, simulated_children);
  await_daemon(cli);
  CHECK(job_status(cli, 1) == paused);

  cli.json({"submit", dense, "-DM=7", "--time", "1h", "--priority", "3"});
  CHECK(cli.json({"resume", "1"})["waiting"] == "job 2 has a higher priority");
  CHECK(cli.json({"cancel", "2"})["state"] == "cancelled");
  check_whole(cli, 1);
  CHECK(cli.run({"pause", "1"}).status == 2);
}

TEST_CASE("a job pauses while its trials cannot be stored, and then goes on") {
  const Cli cli;
  const Daemon daemon({"--state", cli.state()}, simulated_children);
  await_daemon(cli);
  const auto limit_files_to = [&](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    REQUIRE(prlimit(daemon.pid(), RLIMIT_FSIZE, &limit, nullptr) == 0);
  };
  limit_files_to(200 << 10);
  cli.json({"submit", dense, "--trials", "600", "--strategy", "replay-trace"});
  await([&] { return job_status(cli, 1)["state"] == "paused"; });
  CHECK_THAT(job_status(cli, 1)["waiting"], Catch::Contains("room on the disk"));
  limit_files_to(RLIM_INFINITY);
  check_whole(cli, 1);
}

TEST_CASE("a client that reads nothing stalls no job, and one too many is told so") {
  const Cli cli;
  const Daemon daemon({"--state", cli.state()}, simulated_children + "daemon.clients = 4\njobs.queued = 1");
  await_daemon(cli);
  cli.json({"submit", dense, "--trials", "1000", "--strategy", "replay-trace"});
  CHECK_THAT(cli.run({"submit", dense}).err, Catch::Contains("the queue holds 1 jobs at most"));
  cli.await_trials(1, 50);
  Channel deaf(StateFolder(cli.state()).connect());
  for (int count = 0; count < 100; ++count) deaf.send(control::pack({{"version", 1}, {"command", "records"}}));
  check_whole(cli, 1);

  std::vector<Descriptor> idle(4);
  for (Descriptor& each : idle) each = StateFolder(cli.state()).connect();
  CHECK_THAT(cli.run({"status"}).err, Catch::Contains("4 clients at most"));
}

TEST_CASE("metrics count the trials") {
  const Cli cli;
  const Address address = free_address();
  const Daemon daemon({"--state", cli.state()},
                      simulated_children + fmt::format("metrics.listen = '{}'", address.text()));
  await_daemon(cli);
  cli.json({"tune", dense, "--trials", "12"});
  const Descriptor socket = dial(address, 10, Event());
  const std::string request = "GET /metrics HTTP/1.0\r\n\r\n";
  REQUIRE(write(socket.get(), request.data(), request.size()) > 0);
  CHECK_THAT(read_to_end(socket), Catch::Contains("\nhone_trials_total 12\n"));
}

}  // namespace hone::test
