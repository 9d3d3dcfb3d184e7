#include "service/cluster/gate.h"

#include <fmt/format.h>
#include <poll.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "service/cluster/greeting.h"
#include "service/cluster/sockets.h"

namespace hone {

Gate::Gate(const Address& address, Authority authority, Limits limits, Adopt adopt)
    : authority_(std::move(authority)),
      identity_(authority_.coordinator()),
      limits_(limits),
      adopt_(std::move(adopt)),
      listener_(listen_on(address)),
      acceptor_([this] { accept_all(); }) {}

Gate::~Gate() {
  stop_.raise();
  acceptor_.join();
  for (const Connection& connection : connections_) connection.cut.raise();
  for (Connection& connection : connections_) connection.thread.join();
}

void Gate::recheck() {
  const std::scoped_lock lock(mutex_);
  for (const Connection& connection : connections_) {
    if (!connection.name.empty() && !authority_.admits(connection.certificate)) connection.cut.raise();
  }
}

void Gate::accept_all() {
  for (;;) {
    std::array<pollfd, 3> watched{
        {{stop_.get(), POLLIN, 0}, {finished_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) return;
    if (watched[1].revents != 0) {
      finished_.clear();
      const std::scoped_lock lock(mutex_);
      connections_.remove_if([](const Connection& connection) { return connection.done.load(); });
    }
    if (watched[2].revents == 0) continue;
    try {
      std::string peer;
      Descriptor socket = accept_from(listener_, peer);
      if (socket) take(std::move(socket), peer);
    } catch (const std::exception& error) {
      spdlog::warn("{}", error.what());
      stop_.wait_readable(1);
    }
  }
}

void Gate::take(Descriptor socket, const std::string& peer) {
  // Beyond so many unauthenticated connections the oldest is closed, so idle ones cannot lock workers out.
  constexpr int most_strangers = 128;
  const std::scoped_lock lock(mutex_);
  const auto is_stranger = [](const Connection& each) { return each.name.empty() && !each.leaving; };
  if (std::ranges::count_if(connections_, is_stranger) >= most_strangers) {
    Connection& oldest = *std::ranges::find_if(connections_, is_stranger);
    oldest.leaving = true;
    oldest.cut.raise();
  }
  // It joins the others only once it has its thread.
  std::list<Connection> added(1);
  Connection& connection = added.front();
  connection.peer = peer;
  connection.thread = std::jthread([this, &connection, socket = std::move(socket)]() mutable {
    converse(connection, std::move(socket));
    connection.done = true;
    finished_.raise();
  });
  connections_.splice(connections_.end(), added);
}

std::string Gate::admit(Connection& connection, const TlsLink& link) {
  const std::string name = link.peer_name();
  const std::scoped_lock lock(mutex_);
  if (!authority_.admits(link.peer_certificate())) throw Refusal(name + " has been revoked");
  int admitted = 0;
  for (const Connection& other : connections_) {
    if (other.done || other.name.empty()) continue;
    if (other.name == name)
      return fmt::format("{} is connected already, from {}; each worker needs a join file of its own", name,
                         other.peer);
    ++admitted;
  }
  if (admitted >= limits_.workers)
    return fmt::format("the coordinator takes {} worker(s) at most", limits_.workers);
  connection.name = name;
  connection.certificate = link.peer_certificate();
  return "";
}

void Gate::converse(Connection& connection, Descriptor socket) {
  try {
    TlsLink link(std::move(socket), TlsLink::Role::coordinator, identity_, connection.cut);
    Offer offer;
    std::string obstacle;
    try {
      offer = hear_introduction(link);
      obstacle = admit(connection, link);
    } catch (const Refusal& refusal) {
      turn_away(link, refusal.what(), true);
      throw;
    }
    if (!obstacle.empty()) {
      turn_away(link, obstacle, false);
      throw std::runtime_error(obstacle);
    }
    welcome(link);
    offer.address = connection.peer;
    spdlog::info("{} joins from {}, with {} builder(s), {} GPU(s) and {}", offer.node, offer.address,
                 offer.builders, offer.gpus.size(), offer.credits > 0 ? offer.machine.kind : "no CPU to time on");
    link.relay(adopt_(offer), limits_.silence_seconds);
  } catch (const std::exception& error) {
    if (connection.name.empty())
      return spdlog::warn("refused a connection from {}: {}", connection.peer, error.what());
    spdlog::warn("{} has left: {}", connection.name, error.what());
  }
}

}  // namespace hone
