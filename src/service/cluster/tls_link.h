#pragma once

#include <memory>
#include <stdexcept>

#include "service/cluster/join_file.h"
#include "support/channel.h"
#include "support/stopwatch.h"

struct ssl_st;

namespace hone {

/// The peer is unacceptable, and trying again will not change that.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A TLS 1.3 connection on which both ends have shown a certificate of the cluster's. Every call throws
/// std::runtime_error once the connection has ended, or `stop` has become readable.
class TlsLink {
 public:
  enum class Role : std::uint8_t { coordinator, worker };

  /// The handshake and the lines that follow it must all be over in this time.
  static constexpr double greeting_seconds = 5;

  /// Makes the handshake. Throws Refusal if the peer's certificate is not trusted.
  TlsLink(Descriptor socket, Role role, const Identity& identity, const Descriptor& stop);

  std::string peer_certificate() const;
  std::string peer_name() const;

  void send_line(const std::string& line);
  std::string receive_line();

  /// Carries CAF's bytes between the peer and a local socket, until one of them closes or the peer falls silent.
  [[noreturn]] void relay(const Descriptor& local, double silence_seconds);

 private:
  /// The events to wait for after an operation that did not succeed.
  short wanted_after(int result);
  void wait(short remote_events, int local, short local_events, double seconds);
  /// Repeats an operation until it succeeds.
  template <class Operation>
  void insist(const Operation& operation);

  Descriptor socket_;
  const Descriptor& stop_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  Stopwatch age_;
};

}  // namespace hone
