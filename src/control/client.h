#pragma once

#include "control/state_folder.h"
#include "support/json.h"

namespace hone {

/// A connection to a daemon, which stays up for as long as this lives.
class Client {
 public:
  /// Empty if no daemon serves the folder.
  static std::optional<Client> connect(const StateFolder& state);
  /// Starts a daemon if there is none. That one exits once it has no job and no client.
  static Client connect_or_start(const StateFolder& state);

  /// Gives the result. Throws InputError if the request is at fault, and std::runtime_error if the daemon is.
  Json call(const std::string& command, Json arguments = Json::object());

 private:
  explicit Client(Descriptor socket) : channel_(std::move(socket)) {}

  Channel channel_;
};

}  // namespace hone
