#include "plugin/host.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "support/process.h"

namespace hone {
namespace {

/// For a host that stops in the middle of a message.
constexpr timeval longest_transfer{60, 0};

/// Moves it above those that a child is given, so that handing out one cannot overwrite another.
Descriptor out_of_the_way(int number) {
  const Descriptor original(number);
  return Descriptor(check_call(fcntl(number, F_DUPFD_CLOEXEC, 16), "copy a descriptor"));
}

}  // namespace

PluginHost::PluginHost(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
  std::vector<Descriptor> theirs;
  std::array<int, 2> ends{};
  for (Link& link : links_) {
    check_call(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
    link = Link(Descriptor(ends[0]));
    theirs.push_back(out_of_the_way(ends[1]));
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
      setsockopt(ends[0], SOL_SOCKET, option, &longest_transfer, sizeof longest_transfer);
  }
  check_call(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  lifeline_ = Descriptor(ends[1]);
  theirs.push_back(out_of_the_way(ends[0]));

  std::map<int, int> descriptors{{STDOUT_FILENO, STDERR_FILENO}, {STDERR_FILENO, STDERR_FILENO}};
  for (int number = first_lane_descriptor; const Descriptor& each : theirs) descriptors[number++] = each.get();
  pid_ = spawn(command, descriptors, environment);
  // When the pipe's other end closes, the kernel kills the host's process group. PR_SET_PDEATHSIG would spare the
  // host's children, and would fire when this thread ends.
  const int watched = theirs.back().get();
  fcntl(watched, F_SETOWN, -pid_);
  fcntl(watched, F_SETSIG, SIGKILL);
  fcntl(watched, F_SETFL, O_ASYNC);
}

std::string PluginHost::end(const std::string& who, const std::string& reason) {
  const std::scoped_lock lock(ending_mutex_);
  if (pid_ < 0) return ending_;
  int status = 0;
  kill(-pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = -1;
  if (!reason.empty()) return ending_ = fmt::format("{} {}", who, reason);
  return ending_ = WIFSIGNALED(status) ? fmt::format("{} crashed: {}", who, sigdescr_np(WTERMSIG(status)))
                                       : fmt::format("{} exited with status {}", who, WEXITSTATUS(status));
}

Link::Message PluginHost::call(Lane lane, const std::string& who, const std::string& name,
                               const Link::Message& arguments, const Link::Handler& handler,
                               const std::function<std::string()>& objection) {
  const std::scoped_lock lock(in_use_[static_cast<size_t>(lane)]);
  try {
    return links_[static_cast<size_t>(lane)].call(name, arguments, handler, [&] {
      if (const std::string reason = objection(); !reason.empty()) throw PluginError(end(who, reason));
    });
  } catch (const PluginError&) {
    throw;
  } catch (const Link::Closed&) {
    throw PluginError(end(who));
  } catch (const std::exception& error) {
    // The link may have been left in the middle of a message.
    throw PluginError(end(who, fmt::format("could not be called: {}", error.what())));
  }
}

}  // namespace hone
