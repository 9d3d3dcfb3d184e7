#include "tests/e2e/daemon.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/wait.h>

#include <set>
#include <thread>

#include "service/cluster/sockets.h"
#include "service/store/sqlite.h"
#include "support/stopwatch.h"

namespace hone::test {

Daemon::Daemon(std::vector<std::string> options, const std::string& settings,
               const std::vector<std::string>& environment) {
  write_file(folder_ / "honed.toml", settings);
  options.insert(options.begin(), {sibling_program("honed"), "--config", folder_ / "honed.toml"});
  const Descriptor log(open((folder_ / "log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  pid_ = spawn(options, {{2, log.get()}}, environment);
}

Daemon::~Daemon() {
  if (pid_ < 0) return;
  signal(SIGKILL);
  wait();
}

void Daemon::signal(int number) const {
  if (pid_ > 0) kill(pid_, number);
}

int Daemon::wait() {
  int status = 0;
  waitpid(std::exchange(pid_, -1), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void await(const std::function<bool()>& condition) {
  for (const Stopwatch waited; !condition(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (waited.seconds() > 120) FAIL("it never came true");
  }
}

void await_daemon(const Cli& cli) {
  await([&] { return cli.run({"status", "--no-start"}).status == 0; });
}

Address free_address() {
  const Descriptor socket = listen_on({"127.0.0.1", 0});
  sockaddr_in bound{};
  socklen_t size = sizeof bound;
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  return {"127.0.0.1", ntohs(bound.sin_port)};
}

std::string read_to_end(const Descriptor& socket) {
  std::string text;
  for (std::array<char, 4096> buffer{};;) {
    REQUIRE(socket.wait_readable(60));
    const ssize_t count = read(socket.get(), buffer.data(), buffer.size());
    if (count <= 0) return text;
    text.append(buffer.data(), count);
  }
}

Json check_whole(const Cli& cli, int job) {
  const Json status = cli.json({"watch", std::to_string(job), "--no-start"});
  CHECK(status["state"] == "finished");
  CHECK(status["tasks"][0]["trials"] == status["trial_budget"]);
  Json trials = cli.json({"trials", std::to_string(job)})["trials"];
  std::set<std::string> programs;
  for (const Json& trial : trials) programs.insert(trial["program"].get<std::string>());
  CHECK(trials.size() == status["trial_budget"]);
  CHECK(programs.size() == trials.size());
  std::string verdict;
  Sqlite(cli.state() + "/hone.db").run("PRAGMA integrity_check", {}, [&](Sqlite::Row row) {
    verdict += row.text();
  });
  CHECK(verdict == "ok");
  return trials;
}

}  // namespace hone::test
