#include "service/plugin/link.h"

namespace hone {

void Link::send(Json head, const Message& message) {
  head["body"] = message.body;
  head["blobs"] = message.blobs.size();
  if (!channel_.send(to_text(head))) throw Closed();
  for (const std::string& blob : message.blobs) {
    if (!channel_.send(blob)) throw Closed();
  }
}

Link::Message Link::receive(Json& head) {
  const auto frame = [&] {
    std::optional<std::string> bytes = channel_.receive();
    if (!bytes) throw Closed();
    return std::move(*bytes);
  };
  head = Json::parse(frame());
  Message message{std::move(head.at("body"))};
  while (message.blobs.size() < head.at("blobs")) message.blobs.push_back(frame());
  return message;
}

void Link::answer(const std::string& name, Message& arguments, const Handler& handler) {
  Json head = Json::object();
  Message reply;
  try {
    reply = handler(name, arguments);
  } catch (const std::exception& error) {
    head["error"] = error.what();
  }
  send(std::move(head), reply);
}

Link::Message Link::call(const std::string& name, const Message& arguments, const Handler& handler,
                         const std::function<void()>& watch) {
  send({{"call", name}}, arguments);
  for (Json head;;) {
    watch();
    if (!channel_.socket().wait_readable(0.1)) continue;
    Message message = receive(head);
    if (head.contains("error")) throw PluginError(head["error"].get<std::string>());
    if (!head.contains("call")) return message;
    answer(head["call"], message, handler);
  }
}

void Link::serve(const Handler& handler) try {
  for (Json head;;) {
    Message arguments = receive(head);
    answer(head.at("call"), arguments, handler);
  }
} catch (const Closed&) {
  return;
}

}  // namespace hone
