#pragma once

#include <csignal>

#include "service/cluster/address.h"
#include "tests/e2e/cli.h"

namespace hone::test {

inline const std::string simulated_children = "daemon.programs = '" HONE_BINARY_DIR "/simulated'\n";

/// A `honed` in the foreground, which is killed with this.
class Daemon {
 public:
  Daemon(std::vector<std::string> options, const std::string& settings,
         const std::vector<std::string>& environment = {});
  ~Daemon();
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;

  int pid() const { return pid_; }
  void signal(int number) const;
  /// Gives its exit status.
  int wait();
  std::string log() const { return read_file(folder_ / "log"); }

 private:
  ScratchFolder folder_;
  int pid_;
};

/// Fails the test if the condition has not come true in two minutes.
void await(const std::function<bool()>& condition);
void await_daemon(const Cli& cli);

/// A port of the loopback interface that nothing uses.
Address free_address();
std::string read_to_end(const Descriptor& socket);

/// Waits for a job to end. Checks that it has exactly its budget of trials, each stored once, in a sound database.
/// Gives them.
Json check_whole(const Cli& cli, int job);

}  // namespace hone::test
