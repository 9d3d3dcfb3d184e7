#pragma once

#include <filesystem>

#include "support/channel.h"

namespace hone {

/// Where a daemon keeps its database, log, lock and control socket.
class StateFolder {
 public:
  /// The given folder, else $HONE_STATE, else $XDG_STATE_HOME/hone, else ~/.local/state/hone.
  explicit StateFolder(const std::string& given);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path database() const { return path_ / "hone.db"; }
  std::filesystem::path log() const { return path_ / "honed.log"; }
  std::filesystem::path settings() const { return path_ / "honed.toml"; }
  std::filesystem::path cluster() const { return path_ / "cluster"; }

  /// Makes the folder, for its owner alone, if it is missing. Throws InputError.
  void create() const;
  /// A daemon holds this for as long as it lives. Empty if another does and `wait` is false.
  Descriptor lock(bool wait) const;
  /// Only for the holder of the lock.
  Descriptor listen() const;
  void stop_listening() const;
  /// Empty if no daemon is listening.
  Descriptor connect() const;

 private:
  std::filesystem::path path_;
};

}  // namespace hone
