#include "service/control/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "support/errors.h"

namespace hone {
namespace {

constexpr const char* socket_name = "control.sock";

std::filesystem::path default_path() {
  const auto variable = [](const char* name) -> std::filesystem::path {
    return std::getenv(name) ? std::getenv(name) : "";
  };
  if (auto path = variable("HONE_STATE"); !path.empty()) return path;
  if (const auto base = variable("XDG_STATE_HOME"); !base.empty()) return base / "hone";
  if (const auto home = variable("HOME"); !home.empty()) return home / ".local/state/hone";
  throw InputError("there is no folder for Hone's state; pass --state DIR, or set HONE_STATE or HOME");
}

/// Calls bind or connect. A socket's address holds only 107 bytes, so it goes through a descriptor of the folder.
int with_address(const std::filesystem::path& folder, const Descriptor& socket,
                 int (*call)(int, const sockaddr*, socklen_t)) {
  const Descriptor opened(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!opened) return -1;
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}/{}", opened.get(), socket_name);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

Descriptor new_socket() {
  return Descriptor(check_call(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
}

}  // namespace

StateFolder::StateFolder(const std::string& given)
    : path_(absolute(given.empty() ? default_path() : std::filesystem::path(given))) {}

void StateFolder::create() const {
  std::error_code error;
  if (create_directories(path_, error)) permissions(path_, std::filesystem::perms::owner_all, error);
  if (error) throw input_error("cannot use {} for Hone's state: {}", path_.string(), error.message());
}

Descriptor StateFolder::lock(bool wait) const {
  const std::filesystem::path file = path_ / "honed.lock";
  Descriptor held(check_call(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open " + file.string()));
  return flock(held.get(), LOCK_EX | (wait ? 0 : LOCK_NB)) == 0 ? std::move(held) : Descriptor();
}

Descriptor StateFolder::listen() const {
  stop_listening();
  Descriptor listener = new_socket();
  const std::filesystem::path file = path_ / socket_name;
  check_call(with_address(path_, listener, bind), "bind " + file.string());
  // Nobody can connect before `listen`, so the socket is never open to others.
  check_call(chmod(file.c_str(), 0600), "protect " + file.string());
  check_call(::listen(listener.get(), SOMAXCONN), "listen on " + file.string());
  return listener;
}

void StateFolder::stop_listening() const { unlink((path_ / socket_name).c_str()); }

Descriptor StateFolder::connect() const {
  Descriptor connection = new_socket();
  if (with_address(path_, connection, ::connect) == 0) return connection;
  if (errno == EACCES) check_call(-1, "connect to the daemon of " + path_.string());
  return Descriptor();
}

}  // namespace hone
