#include "support/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "support/ranges.h"
#include "support/stopwatch.h"

namespace hone {
namespace {

constexpr int parent_socket = 3;

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  return mapped(strings, [](const std::string& text) { return const_cast<char*>(text.c_str()); });
}

/// Gives the wait status.
int kill_and_reap(pid_t pid, bool with_its_group) {
  kill(with_its_group ? -pid : pid, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  return status;
}

}  // namespace

std::filesystem::path sibling_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

pid_t spawn(const std::vector<std::string>& command, const std::map<int, int>& descriptors,
            const std::vector<std::string>& extra_environment) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int first_unused = 3;
  for (const auto& [in_child, here] : descriptors) {
    posix_spawn_file_actions_adddup2(&actions, here, in_child);
    first_unused = std::max(first_unused, in_child + 1);
  }
  for (int standard = 0; standard < 3; ++standard) {
    if (!descriptors.contains(standard))
      posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, first_unused);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> arguments = pointers_to(command);
  std::vector<char*> environment = pointers_to(extra_environment);
  for (char** entry = environ; *entry; ++entry) {
    // Programs differ in which of two entries with one name they take, so the inherited one is left out.
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(extra_environment, [&](const std::string& extra) { return extra.starts_with(name); }))
      environment.push_back(*entry);
  }
  arguments.push_back(nullptr);
  environment.push_back(nullptr);
  pid_t pid = -1;
  const int error = posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + command[0]);
  return pid;
}

TiedProcess::TiedProcess(const std::vector<std::string>& command, const std::map<int, int>& descriptors,
                         const std::vector<std::string>& extra_environment) {
  std::array<int, 2> ends{};
  check_call(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  const Descriptor watched(ends[0]);
  lifeline_ = Descriptor(ends[1]);
  std::map<int, int> given = descriptors;
  given[std::max(descriptors.empty() ? 0 : descriptors.rbegin()->first, STDERR_FILENO) + 1] = watched.get();
  // Copy them to higher numbers first, so that no dup2 in the child overwrites one that is still needed.
  std::vector<Descriptor> copies;
  copies.reserve(given.size());
  for (const int above = given.rbegin()->first + 1; auto& [in_child, here] : given)
    here = copies.emplace_back(check_call(fcntl(here, F_DUPFD_CLOEXEC, above), "copy a descriptor")).get();
  pid_ = spawn(command, given, extra_environment);
  // When the pipe's other end closes, the kernel kills the child's process group. PR_SET_PDEATHSIG would spare its
  // own children, and would fire when this thread ends.
  fcntl(watched.get(), F_SETOWN, -pid_);
  fcntl(watched.get(), F_SETSIG, SIGKILL);
  fcntl(watched.get(), F_SETFL, O_ASYNC);
}

std::string TiedProcess::end() {
  if (pid_ > 0) status_ = kill_and_reap(std::exchange(pid_, -1), true);
  return WIFSIGNALED(status_) ? fmt::format("crashed: {}", sigdescr_np(WTERMSIG(status_)))
                              : fmt::format("exited with status {}", WEXITSTATUS(status_));
}

void ChildProcess::start() {
  // A child that is idle sends nothing, so input means that it has died meanwhile.
  if (pid_ > 0 && !channel_.socket().wait_readable(0)) return;
  end();
  auto [ours, theirs] = socket_pair();
  channel_ = Channel(std::move(ours));
  pid_ = spawn({program_}, {{STDERR_FILENO, STDERR_FILENO}, {parent_socket, theirs.get()}}, environment_);
}

int ChildProcess::end() { return pid_ > 0 ? kill_and_reap(std::exchange(pid_, -1), false) : 0; }

ChildProcess::Reply ChildProcess::call(std::string_view request, double timeout_seconds,
                                       const std::function<bool()>& abandon) {
  start();
  const Stopwatch waited;
  if (channel_.send(request)) {
    while (!channel_.socket().wait_readable(std::min(0.25, timeout_seconds))) {
      const bool late = waited.seconds() >= timeout_seconds;
      if (!late && !abandon()) continue;
      end();
      return {late ? Reply::Kind::timed_out : Reply::Kind::abandoned,
              fmt::format("no answer in {:.3g} s", waited.seconds())};
    }
    if (std::optional<std::string> answer = channel_.receive()) return {Reply::Kind::answered, std::move(*answer)};
  }
  const int status = end();
  if (!WIFSIGNALED(status)) return {Reply::Kind::died, fmt::format("exited with status {}", WEXITSTATUS(status))};
  return {Reply::Kind::died, sigdescr_np(WTERMSIG(status)), WTERMSIG(status)};
}

int serve_parent(const std::function<std::string(std::string_view)>& answer) {
  struct stat socket{};
  if (fstat(parent_socket, &socket) != 0 || !S_ISSOCK(socket.st_mode)) {
    fmt::print(stderr, "This program is started by honed, not by hand.\n");
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
  fcntl(parent_socket, F_SETFD, FD_CLOEXEC);
  Channel parent{Descriptor(parent_socket)};
  while (const std::optional<std::string> request = parent.receive()) {
    if (!parent.send(answer(*request))) break;
  }
  return 0;
}

void allow_deep_recursion() {
  constexpr rlim_t stack_bytes = 64 << 20;
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = std::min(std::max(stack.rlim_cur, stack_bytes), stack.rlim_max);
  setrlimit(RLIMIT_STACK, &stack);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace hone
