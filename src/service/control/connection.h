#pragma once

#include "service/control/state_folder.h"
#include "support/json.h"

namespace hone {

/// A connection to a daemon, which stays up for as long as this lives.
class Connection {
 public:
  /// Empty if no daemon serves the folder.
  static std::optional<Connection> connect(const StateFolder& state);
  /// If there is no daemon, it starts `daemon_program`, or throws if that is empty. A daemon that was started this
  /// way exits once it has no job and no client.
  static Connection connect_or_start(const StateFolder& state, const std::filesystem::path& daemon_program);

  /// Gives the result. Throws InputError if the request is at fault, and std::runtime_error if the daemon is.
  Json call(const std::string& command, Json arguments = Json::object());

 private:
  explicit Connection(Descriptor socket) : channel_(std::move(socket)) {}

  Channel channel_;
};

}  // namespace hone
