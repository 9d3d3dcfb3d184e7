#include "service/cluster/sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <functional>
#include <memory>
#include <system_error>

#include "support/errors.h"

namespace hone {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void turn_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

/// Tries a socket for each of the host's addresses, until `attempt` gives no error number.
Descriptor first_that_works(const Address& address, const char* action,
                            const std::function<int(const Descriptor&, const addrinfo&)>& attempt) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found))
    throw runtime_failure("cannot {} {}: {}", action, address.text(), gai_strerror(status));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  int error = 0;
  for (; found; found = found->ai_next) {
    Descriptor opened(socket(found->ai_family, SOCK_STREAM | socket_flags, 0));
    error = opened ? attempt(opened, *found) : errno;
    if (error == 0) return opened;
  }
  throw std::system_error(error, std::generic_category(), fmt::format("cannot {} {}", action, address.text()));
}

}  // namespace

Descriptor listen_on(const Address& address) {
  return first_that_works(address, "listen on", [](const Descriptor& socket, const addrinfo& place) {
    turn_on(socket, SOL_SOCKET, SO_REUSEADDR);
    turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
    return bind(socket.get(), place.ai_addr, place.ai_addrlen) == 0 && listen(socket.get(), SOMAXCONN) == 0 ? 0
                                                                                                            : errno;
  });
}

Descriptor accept_from(const Descriptor& listener, std::string& peer) {
  sockaddr_storage storage{};
  auto* place = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof storage;
  Descriptor accepted(accept4(listener.get(), place, &length, socket_flags));
  if (!accepted && (errno == EMFILE || errno == ENFILE)) check_call(-1, "accept a connection");
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(place, length, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  peer = host.data();
  return accepted;
}

Descriptor dial(const Address& address, double seconds, const Descriptor& stop) {
  return first_that_works(address, "connect to", [&](const Descriptor& socket, const addrinfo& place) {
    turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
    if (connect(socket.get(), place.ai_addr, place.ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
    std::array<pollfd, 2> watched{{{socket.get(), POLLOUT, 0}, {stop.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(1000 * seconds));
    int error = ETIMEDOUT;
    socklen_t size = sizeof error;
    if (watched[0].revents != 0) getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    return error;
  });
}

}  // namespace hone
