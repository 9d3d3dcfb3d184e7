#include "support/channel.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <system_error>

#include "support/errors.h"

namespace hone {
namespace {

void check_size(size_t bytes) {
  if (bytes <= Channel::max_message_bytes) return;
  throw input_error("a message of {} bytes is beyond the limit of {}", bytes, Channel::max_message_bytes);
}

}  // namespace

int check_call(int result, const std::string& action) {
  if (result == -1) throw std::system_error(errno, std::generic_category(), "cannot " + action);
  return result;
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  check_call(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor memory_file(std::string_view contents) {
  Descriptor file(check_call(memfd_create("hone", MFD_CLOEXEC), "make a file in memory"));
  while (!contents.empty())
    contents.remove_prefix(
        check_call(static_cast<int>(write(file.get(), contents.data(), contents.size())), "fill a file in memory"));
  return file;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

bool Descriptor::wait_readable(double seconds) const {
  pollfd watched{number_, POLLIN, 0};
  return poll(&watched, 1, static_cast<int>(1000 * seconds)) > 0;
}

Event::Event() : Descriptor(check_call(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event")) {}

void Event::raise() const { eventfd_write(get(), 1); }

void Event::clear() const {
  eventfd_t count = 0;
  eventfd_read(get(), &count);
}

bool Channel::send(std::string_view message) {
  check_size(message.size());
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(message.size()));
  return write_exactly(std::string(reinterpret_cast<const char*>(&length), sizeof length).append(message));
}

bool Channel::write_exactly(std::string_view bytes) {
  for (std::string_view left = bytes; !left.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket_.get(), left.data(), left.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    left.remove_prefix(sent);
  }
  return true;
}

bool Channel::read_exactly(char* into, size_t count) {
  for (size_t done = 0; done < count;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(socket_.get(), into + done, count - done));
    if (got <= 0) return false;
    done += got;
  }
  return true;
}

std::optional<std::string> Channel::receive() {
  std::uint32_t length = 0;
  if (!read_exactly(reinterpret_cast<char*>(&length), sizeof length)) return std::nullopt;
  check_size(ntohl(length));
  std::string message(ntohl(length), '\0');
  if (!read_exactly(message.data(), message.size())) return std::nullopt;
  return message;
}

}  // namespace hone
