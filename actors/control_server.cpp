#include "actors/control_server.h"

#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <list>
#include <thread>

#include "actors/commands.h"
#include "actors/node.h"
#include "service/control/protocol.h"
#include "support/errors.h"
#include "support/stopwatch.h"

namespace hone::actors {
namespace {

/// Long enough that the commands of a script find the daemon still warm.
constexpr double idle_seconds = 1;

Json refusal(const std::string& message, bool input_at_fault) {
  return {{"error", message}, {"input_at_fault", input_at_fault}};
}

class Server {
 public:
  Server(Node& node, const Settings& settings) : node_(node), settings_(settings) {}

  void run(const Descriptor& listener, const Descriptor& signals, bool exit_when_idle) {
    for (Stopwatch idle; !stop_asked_;) {
      std::array<pollfd, 3> watched{
          {{listener.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
      poll(watched.data(), watched.size(), exit_when_idle ? 500 : -1);
      if (watched[2].revents != 0) return;
      if (watched[1].revents != 0) wake_.clear();
      // A queued job can only ever start if a worker can join.
      const JobTable::Totals jobs = node_.totals();
      if (!clients_.empty() || jobs.running > 0 || (settings_.listen && jobs.queued > 0)) idle = {};
      clients_.remove_if([](const Connection& client) { return client.done.load(); });
      if (watched[0].revents != 0) {
        admit(Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)));
        idle = {};
      }
      if (exit_when_idle && idle.seconds() > idle_seconds) return;
    }
  }

  void disconnect_all() {
    for (const Connection& client : clients_) shutdown(client.channel.socket().get(), SHUT_RDWR);
    clients_.clear();
  }

 private:
  struct Connection {
    Channel channel;
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  void admit(Descriptor socket) {
    if (!socket) return;
    Channel channel(std::move(socket));
    if (count_of(clients_) >= settings_.clients) {
      channel.send(
          control::pack(refusal(fmt::format("the daemon serves {} clients at most", settings_.clients), false)));
      return;
    }
    Connection& client = clients_.emplace_back();
    client.channel = std::move(channel);
    client.thread = std::jthread([this, &client] {
      converse(client.channel);
      client.done = true;
      wake_.raise();
    });
  }

  void converse(Channel& channel) {
    try {
      for (bool stop = false; const std::optional<std::string> request = channel.receive();) {
        channel.send(control::pack(answer(*request, stop)));
        if (!stop) continue;
        stop_asked_ = true;
        return;
      }
    } catch (const InputError& too_large) {
      channel.send(control::pack(refusal(too_large.what(), true)));
    }
  }

  Json answer(const std::string& bytes, bool& stop) {
    try {
      const Json request = control::unpack(bytes);
      if (request.at("version") != control::version)
        throw runtime_failure("this daemon speaks version {} of the control protocol", control::version);
      const auto command = request.at("command").get<std::string>();
      stop = command == "stop";
      return {{"result", stop ? Json::object() : execute(node_, command, request)}};
    } catch (const InputError& error) {
      return refusal(error.what(), true);
    } catch (const Json::exception& error) {
      return refusal(std::string("malformed request: ") + error.what(), true);
    } catch (const std::exception& error) {
      return refusal(error.what(), false);
    }
  }

  Node& node_;
  const Settings& settings_;
  Event wake_;
  std::atomic<bool> stop_asked_ = false;
  std::list<Connection> clients_;
};

}  // namespace

void serve_clients(Node& node, const Settings& settings, const StateFolder& state, const Descriptor& signals,
                   bool exit_when_idle) {
  Server server(node, settings);
  server.run(state.listen(), signals, exit_when_idle);
  state.stop_listening();
  node.shut_down();
  server.disconnect_all();
}

}  // namespace hone::actors
