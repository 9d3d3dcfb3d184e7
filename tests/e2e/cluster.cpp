#include <fmt/format.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <deque>
#include <set>

#include "hone/client.h"
#include "service/cluster/authority.h"
#include "service/cluster/frame_limit.h"
#include "service/cluster/greeting.h"
#include "service/cluster/pem.h"
#include "service/cluster/sockets.h"
#include "support/ranges.h"
#include "tests/e2e/daemon.h"

namespace hone::test {
namespace {

using Catch::Contains;

/// A coordinator with no device or builder of its own.
class Cluster {
 public:
  explicit Cluster(std::string children = simulated_children) : children_(std::move(children)) {
    cli.json({"cluster", "init"});
    restart();
  }

  void restart() {
    coordinator.emplace(std::vector<std::string>{"--state", cli.state(), "--listen", address.text()},
                        children_ + "device.enabled = false\nbuilders.count = 0\ncluster.silence_seconds = 3");
    await_daemon(cli);
  }

  std::string invite(const std::string& name) const {
    cli.json({"cluster", "invite", "--address", address.text(), "--name", name, "-o", cli.path(name)});
    return cli.path(name);
  }

  Daemon& join(const std::string& name, const std::vector<std::string>& environment = {},
               const std::string& settings = "") {
    Daemon& worker =
        workers_.emplace_back(std::vector<std::string>{"--join", invite(name)}, children_ + settings, environment);
    await([&] { return !node(name).is_null(); });
    return worker;
  }

  Json node(const std::string& name) const {
    const Json reply = cli.json({"workers", "--no-start"});
    for (const Json& each : reply["workers"]) {
      if (each["name"] == name) return each;
    }
    return {};
  }

  void submit(int trials, const std::string& target = "cpu") const {
    cli.json({"submit", example("dense.hone"), "--trials", std::to_string(trials), "--strategy", "replay-trace",
              "--target", target});
  }

  Descriptor dial_in() const { return dial(address, 10, never); }
  TlsLink link_as(const std::string& name) const {
    return {dial_in(), TlsLink::Role::worker, read_join_file(invite(name)).identity, never};
  }

  const Cli cli;
  const Address address = free_address();
  const Event never;
  std::optional<Daemon> coordinator;

 private:
  std::string children_;
  std::deque<Daemon> workers_;
};

std::set<std::string> nodes_in(const Json& trials) {
  std::set<std::string> nodes;
  for (const Json& trial : trials) nodes.insert(trial["node"].get<std::string>());
  return nodes;
}

}  // namespace

TEST_CASE("one worker builds and another times, with real children, and the coordinator exports") {
  Cluster cluster("");
  cluster.join("builder", {}, "device.enabled = false");
  cluster.join("timer", {}, "builders.count = 0");
  const Json job =
      cluster.cli.json({"tune", example("dense.hone"), "-DM=8", "--trials", "8", "-o", cluster.cli.path("out")});
  CHECK(job["files"].size() == 5);
  CHECK(nodes_in(check_whole(cluster.cli, 1)) == std::set<std::string>{"timer"});
  CHECK(cluster.node("builder")["builds"] >= 8);
}

TEST_CASE("workers tune a range for the public client") {
  Cluster cluster("");
  cluster.join("worker");
  Client client(cluster.cli.state(), false);
  const auto kernel = Client::Kernel::read(example("dense.hone"), {{"N", 24}, {"K", 16}});
  const Client::Ranges ranges{{{"M", {1, 40}}}, {{"M", {1, 20}}}};
  const Client::Job job = client.wait(client.submit({kernel}, {.trials = 8}, ranges));
  CHECK(job.state == "finished");
  CHECK(mapped(job.tasks, &Client::Task::name) == std::vector<std::string>{"dense@1", "dense@20"});
  CHECK_THAT(client.show(kernel, {}, "trace", ranges), Contains("regime from=0"));
  CHECK(client.export_libraries({kernel}, {}, cluster.cli.path("out"), ranges).size() == 5);
}

TEST_CASE("a job survives workers that die or freeze, and a coordinator that restarts") {
  Cluster cluster;
  const std::vector<std::string> slow{"SIMULATED_MILLISECONDS=20"};
  const Daemon& doomed = cluster.join("doomed", slow);
  const Daemon& frozen = cluster.join("frozen", slow);
  cluster.join("steady", slow);
  cluster.submit(700);
  cluster.cli.await_trials(1, 60);
  doomed.signal(SIGKILL);
  frozen.signal(SIGSTOP);
  await([&] { return cluster.node("frozen").is_null(); });
  frozen.signal(SIGCONT);
  await([&] { return !cluster.node("frozen").is_null(); });
  cluster.restart();
  const Json trials = check_whole(cluster.cli, 1);
  CHECK(nodes_in(trials) == std::set<std::string>{"doomed", "frozen", "steady"});
  CHECK(std::ranges::all_of(trials, [](const Json& trial) { return trial["outcome"] == "ok"; }));
}

// Its failures carry an infinite time, which CAF's own encoding would hang on.
TEST_CASE("a bad device is set aside, and costs the job no trial") {
  Cluster cluster;
  cluster.join("bad", {"SIMULATED_FAULT=planted"});
  cluster.join("good");
  cluster.submit(60);
  CHECK(nodes_in(check_whole(cluster.cli, 1)) == std::set<std::string>{"good"});
  CHECK_THAT(cluster.node("bad")["devices"][0]["set_aside"], Contains("planted"));
}

TEST_CASE("a job waits for a device that matches its target, and uses no other") {
  Cluster cluster;
  cluster.join("narrow");
  CHECK(cluster.cli.run({"tune", example("dense.hone"), "--target", "cpu:wide"}).status == 1);
  cluster.submit(20, "cpu:wide");
  CHECK(cluster.cli.json({"status", "1"})["waiting"] == "no worker can run cpu:wide, which needs x86-64-v4");
  cluster.join("wide", {"SIMULATED_PROCESSOR=wide"});
  cluster.submit(20);
  CHECK(nodes_in(check_whole(cluster.cli, 1)) == std::set<std::string>{"wide"});
  CHECK(nodes_in(check_whole(cluster.cli, 2)) == std::set<std::string>{"narrow"});
}

TEST_CASE("each of a worker's GPUs is a device, and other nodes build for them") {
  Cluster cluster;
  cluster.join("builder");
  cluster.submit(80, "cuda");
  CHECK(cluster.cli.json({"status", "1"})["waiting"] == "no worker has a GPU");
  cluster.join("rack", {"SIMULATED_GPUS=2", "SIMULATED_MILLISECONDS=20"},
               "builders.count = 0\ndevice.enabled = false");
  std::set<std::string> devices;
  for (const Json& trial : check_whole(cluster.cli, 1)) devices.insert(trial["device"].get<std::string>());
  CHECK(devices == std::set<std::string>{"cuda:0", "cuda:1"});
  CHECK(cluster.node("rack")["devices"][1]["processor"] == "sm_90");
}

TEST_CASE("strangers are refused, and a healthy worker stays connected") {
  std::signal(SIGPIPE, SIG_IGN);
  Cluster cluster;
  const Daemon& healthy = cluster.join("healthy");
  const auto await_refusal = [&](const std::string& reason) {
    CAPTURE(reason);
    await([&] { return cluster.coordinator->log().find(reason) != std::string::npos; });
  };
  const Offer offer{.machine = make_machine(fixed_target().processor, fixed_target().hardware), .builders = 1};

  cluster.dial_in();
  await_refusal("the connection was closed");

  const Descriptor plain = cluster.dial_in();
  const std::string request = "GET / HTTP/1.1\r\n\r\n";
  REQUIRE(write(plain.get(), request.data(), request.size()) > 0);
  await_refusal("http request");

  const std::unique_ptr<SSL_CTX, Freer<SSL_CTX_free>> context(SSL_CTX_new(TLS_client_method()));
  const std::unique_ptr<SSL, Freer<SSL_free>> nameless(SSL_new(context.get()));
  const Descriptor socket = cluster.dial_in();
  SSL_set_fd(nameless.get(), socket.get());
  await([&] { return SSL_connect(nameless.get()) == 1; });
  await_refusal("peer did not return a certificate");

  Authority::create(cluster.cli.path("other"));
  Authority(cluster.cli.path("other")).invite("healthy", cluster.address, cluster.cli.path("foreign"));
  Daemon foreign({"--join", cluster.cli.path("foreign")}, simulated_children);
  CHECK(foreign.wait() == 1);
  CHECK_THAT(foreign.log(), Contains("its certificate is not one of this cluster's"));
  // This one trusts the coordinator, so it is the coordinator that has to refuse.
  Identity impostor = read_join_file(cluster.cli.path("foreign")).identity;
  impostor.authority = read_join_file(cluster.cli.path("healthy")).identity.authority;
  const TlsLink posing(cluster.dial_in(), TlsLink::Role::worker, impostor, cluster.never);
  await_refusal("its certificate is not one of this cluster's");

  Daemon& revoked = cluster.join("revoked");
  cluster.cli.json({"cluster", "revoke", "revoked"});
  CHECK(revoked.wait() == 1);
  CHECK_THAT(revoked.log(), Contains("revoked has been revoked"));

  TlsLink later = cluster.link_as("later");
  later.send_line(R"({"protocol": 99})");
  CHECK_THAT(later.receive_line(), Contains("the worker has version 99 of the cluster protocol"));

  TlsLink greedy = cluster.link_as("greedy");
  introduce(greedy, offer);
  greedy.send_line(std::string(FrameLimit::header_bytes, '\x20'));
  await_refusal("beyond the limit");

  cluster.submit(20);
  CHECK(nodes_in(check_whole(cluster.cli, 1)) == std::set<std::string>{"healthy"});
  CHECK_THAT(healthy.log(), !Contains("no link"));
}

TEST_CASE("there is no listening without keys, and keys are for their owner alone") {
  const Cli cli;
  Daemon keyless({"--state", cli.state(), "--listen", free_address().text()}, "");
  CHECK(keyless.wait() == 2);
  CHECK_THAT(keyless.log(), Contains("run 'hone cluster init' first"));
  CHECK(cli.json({"cluster", "init"})["created"] == true);
  CHECK(cli.json({"cluster", "init"})["created"] == false);
  CHECK(cli.json({"cluster", "invite", "--address", "127.0.0.1:1", "-o", cli.path("join")})["name"] == "worker-1");
  using std::filesystem::perms;
  for (const std::string& file : {cli.path("join"), cli.state() + "/cluster/authority.pem"})
    CHECK(std::filesystem::status(file).permissions() == (perms::owner_read | perms::owner_write));
}

// The test writes the format out itself, so that the project holds no key.
TEST_CASE("a join file of format 1 opens, however it was saved") {
  const ScratchFolder folder;
  Authority::create(folder / "keys");
  const Identity keys = Authority(folder / "keys").coordinator();
  write_file(
      folder / "join",
      fmt::format(
          "\xEF\xBB\xBF{{\r\n\t"
          R"("format": 1, "address": "[::1]:7411", "name": "w", "authority": {}, "certificate": {}, "key": {})"
          "\r\n}}\r\n\r\n",
          Json(keys.authority).dump(), Json(keys.certificate).dump(), Json(keys.key).dump()));
  const JoinFile file = read_join_file(folder / "join");
  CHECK(file.address == Address{"::1", 7411});
  CHECK(file.name == "w");
  CHECK(file.identity.key == keys.key);
}

}  // namespace hone::test
