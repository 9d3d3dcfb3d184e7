#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "service/cluster/authority.h"
#include "service/cluster/tls_link.h"
#include "service/dispatch/offer.h"

namespace hone {

/// The coordinator's TCP listener for workers. It makes the TLS handshake, checks that the certificate has not been
/// revoked and that the versions match, and only then relays the worker's bytes to the actor system. Each
/// connection has a thread, so a slow or faulty peer cannot hold up another.
class Gate {
 public:
  struct Limits {
    int workers = 0;
    double silence_seconds = 0;
  };
  /// Is called for each worker that is admitted, and gives the socket to relay its bytes to.
  using Adopt = std::function<Descriptor(const Offer&)>;

  /// Throws std::runtime_error if it cannot listen.
  Gate(const Address& address, Authority authority, Limits limits, Adopt adopt);
  ~Gate();

  /// Cuts off the workers that have been revoked.
  void recheck();

 private:
  struct Connection {
    std::string peer;
    Event cut;
    std::string name;  ///< This and the certificate are set once it is admitted.
    std::string certificate;
    bool leaving = false;
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  void accept_all();
  void take(Descriptor socket, const std::string& peer);
  void converse(Connection& connection, Descriptor socket);
  /// Gives why the worker cannot join just now, or nothing. Throws Refusal.
  std::string admit(Connection& connection, const TlsLink& link);

  Authority authority_;
  Identity identity_;
  Limits limits_;
  Adopt adopt_;
  Descriptor listener_;
  Event stop_;
  Event finished_;
  std::mutex mutex_;
  std::list<Connection> connections_;
  std::jthread acceptor_;
};

}  // namespace hone
