#pragma once

#include <optional>
#include <string>
#include <utility>

namespace hone {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  /// Whether input, or its end, arrives in time. A signal ends the wait early.
  bool wait_readable(double seconds) const;

 private:
  int number_;
};

/// A descriptor that one thread makes readable, to wake another.
class Event : public Descriptor {
 public:
  Event();
  void raise() const;
  void clear() const;
};

/// Whole messages over a stream socket, each after its length as four big-endian bytes.
class Channel {
 public:
  static constexpr size_t max_message_bytes = 64 << 20;

  explicit Channel(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}

  /// False if the other end has gone.
  bool send(std::string_view message);
  /// Empty if the other end has gone. Both throw InputError for a message beyond the limit.
  std::optional<std::string> receive();

  /// Plain bytes, with no length. False if the other end has gone.
  bool write_exactly(std::string_view bytes);
  bool read_exactly(char* into, size_t count);

  const Descriptor& socket() const { return socket_; }

 private:
  Descriptor socket_;
};

std::pair<Descriptor, Descriptor> socket_pair();
/// A file that has no name.
Descriptor memory_file(std::string_view contents);

/// Throws std::system_error if a system call gave -1.
int check_call(int result, const std::string& action);

}  // namespace hone
