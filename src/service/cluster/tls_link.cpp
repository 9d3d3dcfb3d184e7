#include "service/cluster/tls_link.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cmath>

#include "service/cluster/frame_limit.h"
#include "service/cluster/pem.h"
#include "support/arithmetic.h"
#include "support/errors.h"

namespace hone {
namespace {

constexpr size_t longest_line = 4096;

SSL* new_session(const Identity& identity) {
  const std::unique_ptr<SSL_CTX, Freer<SSL_CTX_free>> owner(SSL_CTX_new(TLS_method()));
  SSL_CTX* context = owner.get();
  const bool ready =
      context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
      SSL_CTX_set_num_tickets(context, 0) == 1 &&
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context), read_certificate(identity.authority).get()) == 1 &&
      SSL_CTX_use_certificate(context, read_certificate(identity.certificate).get()) == 1 &&
      SSL_CTX_use_PrivateKey(context, read_key(identity.key).get()) == 1;
  SSL* session = ready ? SSL_new(context) : nullptr;
  if (!session) throw std::runtime_error("cannot set up TLS: " + openssl_error());
  SSL_set_verify(session, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_set_options(session, SSL_OP_IGNORE_UNEXPECTED_EOF);
  return session;
}

/// Bytes on their way in one direction.
struct Transit {
  std::array<char, 16 << 10> buffer{};
  std::string_view left;
};

}  // namespace

template <class Operation>
void TlsLink::insist(const Operation& operation) {
  for (;;) {
    if (age_.seconds() > greeting_seconds) throw std::runtime_error("the greeting took too long");
    ERR_clear_error();
    const int result = operation();
    if (result > 0) return;
    wait(wanted_after(result), -1, 0, greeting_seconds - age_.seconds());
  }
}

TlsLink::TlsLink(Descriptor socket, Role role, const Identity& identity, const Descriptor& stop)
    : socket_(std::move(socket)), stop_(stop), ssl_(new_session(identity), SSL_free) {
  SSL_set_fd(ssl_.get(), socket_.get());
  insist([&] { return role == Role::coordinator ? SSL_accept(ssl_.get()) : SSL_connect(ssl_.get()); });
}

std::string TlsLink::peer_certificate() const { return pem_of(SSL_get0_peer_certificate(ssl_.get())); }
std::string TlsLink::peer_name() const { return common_name_of(SSL_get0_peer_certificate(ssl_.get())); }

short TlsLink::wanted_after(int result) {
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return POLLIN;
  if (error == SSL_ERROR_WANT_WRITE) return POLLOUT;
  if (SSL_get_verify_result(ssl_.get()) != X509_V_OK) throw Refusal("its certificate is not one of this cluster's");
  throw std::runtime_error(error == SSL_ERROR_SSL ? "TLS failed: " + openssl_error() : "the connection was closed");
}

void TlsLink::wait(short remote_events, int local, short local_events, double seconds) {
  // A socket that has been closed is always ready, so one that is not wanted is left out.
  std::array<pollfd, 3> watched{{{stop_.get(), POLLIN, 0},
                                 {remote_events != 0 ? socket_.get() : -1, remote_events, 0},
                                 {local_events != 0 ? local : -1, local_events, 0}}};
  poll(watched.data(), watched.size(), static_cast<int>(std::ceil(1000 * std::max(seconds, 0.0))));
  if (watched[0].revents != 0) throw std::runtime_error("this end closed the connection");
}

void TlsLink::send_line(const std::string& line) {
  const std::string bytes = line + "\n";
  insist([&] { return SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size())); });
}

std::string TlsLink::receive_line() {
  for (std::string line; line.size() < longest_line;) {
    char byte = 0;
    insist([&] { return SSL_read(ssl_.get(), &byte, 1); });
    if (byte == '\n') return line;
    line += byte;
  }
  throw std::runtime_error("the greeting is too long");
}

void TlsLink::relay(const Descriptor& local, double silence_seconds) {
  const auto moved = [](ssize_t count) {
    if (count == 0 || (count < 0 && errno != EAGAIN)) throw std::runtime_error("its messages were not understood");
    return static_cast<size_t>(std::max<ssize_t>(count, 0));
  };
  Transit in;
  Transit out;
  FrameLimit limit;
  for (Stopwatch silence;;) {
    int remote_events = 0;
    int local_events = 0;
    bool progress = false;
    ERR_clear_error();
    if (in.left.empty()) {
      if (const int count = SSL_read(ssl_.get(), in.buffer.data(), count_of(in.buffer)); count > 0) {
        in.left = {in.buffer.data(), static_cast<size_t>(count)};
        limit.inspect(in.left);
        silence = {};
      } else {
        remote_events |= wanted_after(count);
      }
    }
    if (silence.seconds() > silence_seconds) throw runtime_failure("it was silent for {:g} s", silence_seconds);
    if (!in.left.empty()) {
      in.left.remove_prefix(moved(send(local.get(), in.left.data(), in.left.size(), MSG_NOSIGNAL)));
      progress = in.left.empty();
      local_events |= progress ? 0 : POLLOUT;
    }
    if (out.left.empty())
      out.left = {out.buffer.data(), moved(recv(local.get(), out.buffer.data(), out.buffer.size(), 0))};
    if (out.left.empty()) {
      local_events |= POLLIN;
    } else if (const int count = SSL_write(ssl_.get(), out.left.data(), count_of(out.left)); count > 0) {
      out.left = {};
      progress = true;
    } else {
      remote_events |= wanted_after(count);
    }
    wait(static_cast<short>(remote_events), local.get(), static_cast<short>(local_events),
         progress ? 0 : silence_seconds - silence.seconds());
  }
}

}  // namespace hone
