#pragma once

#include <functional>

#include "support/channel.h"
#include "support/json.h"

namespace hone {

/// A plug-in has raised, hung, crashed or answered nonsense.
class PluginError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Calls in both directions between the daemon and a plug-in host. Either side may make calls of its own before it
/// answers one. A message is a frame of JSON and then a frame for each blob, so a bare Python can speak it.
class Link {
 public:
  struct Message {
    Json body;
    std::vector<std::string> blobs;
  };
  /// Its exceptions go to the caller, as a PluginError.
  using Handler = std::function<Message(const std::string& name, Message& arguments)>;
  class Closed : public std::runtime_error {
   public:
    Closed() : std::runtime_error("the other side has gone") {}
  };

  explicit Link(Descriptor socket = Descriptor()) : channel_(std::move(socket)) {}

  /// `watch` is called several times a second, and may throw.
  Message call(
      const std::string& name, const Message& arguments, const Handler& handler,
      const std::function<void()>& watch = [] {});
  /// Answers calls until the other side has gone.
  void serve(const Handler& handler);

 private:
  void send(Json head, const Message& message);
  Message receive(Json& head);
  void answer(const std::string& name, Message& arguments, const Handler& handler);

  Channel channel_;
};

}  // namespace hone
