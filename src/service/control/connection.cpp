#include "service/control/connection.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <thread>

#include "service/control/protocol.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/process.h"
#include "support/stopwatch.h"

namespace hone {
namespace {

constexpr double start_timeout_seconds = 30;

class ConnectionLost : public std::runtime_error {
 public:
  ConnectionLost() : std::runtime_error("the daemon has gone; the log in its state folder may say why") {}
};

pid_t start_daemon(const StateFolder& state, const std::filesystem::path& program) {
  const Descriptor log(check_call(open(state.log().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
                                  "open " + state.log().string()));
  return spawn({program, "--state", state.path(), "--on-demand"}, {{STDERR_FILENO, log.get()}});
}

std::string last_line_of(const std::filesystem::path& path) {
  std::string text = read_file(path);
  text.erase(text.find_last_not_of('\n') + 1);
  return text.substr(text.rfind('\n') + 1);
}

}  // namespace

std::optional<Connection> Connection::connect(const StateFolder& state) {
  Descriptor socket = state.connect();
  if (!socket) return std::nullopt;
  Connection client(std::move(socket));
  try {
    client.call("hello");
  } catch (const ConnectionLost&) {  // It was about to exit.
    return std::nullopt;
  }
  return client;
}

Connection Connection::connect_or_start(const StateFolder& state, const std::filesystem::path& daemon_program) {
  pid_t daemon = -1;
  for (const Stopwatch waited; waited.seconds() < start_timeout_seconds;
       std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (std::optional<Connection> client = connect(state)) return std::move(*client);
    if (daemon_program.empty()) throw std::runtime_error("no daemon serves " + state.path().string());
    int status = 0;
    if (daemon > 0 && waitpid(daemon, &status, WNOHANG) == 0) continue;
    if (status != 0) throw std::runtime_error("the daemon failed to start: " + last_line_of(state.log()));
    // Our daemon has not been started, or has exited because another one, starting or exiting, held the lock.
    state.create();
    const bool vacant = static_cast<bool>(state.lock(false));
    daemon = vacant ? start_daemon(state, daemon_program) : -1;
  }
  throw runtime_failure("the daemon of {} does not answer", state.path().string());
}

Json Connection::call(const std::string& command, Json arguments) {
  arguments["version"] = control::version;
  arguments["command"] = command;
  const std::optional<std::string> bytes =
      channel_.send(control::pack(arguments)) ? channel_.receive() : std::nullopt;
  if (!bytes) throw ConnectionLost();
  Json reply = control::unpack(*bytes);
  if (!reply.contains("error")) return std::move(reply["result"]);
  const auto message = reply["error"].get<std::string>();
  if (reply.value("input_at_fault", false)) throw InputError(message);
  throw std::runtime_error(message);
}

}  // namespace hone
