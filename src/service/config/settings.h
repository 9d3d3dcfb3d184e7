#pragma once

#include <filesystem>
#include <optional>

#include "service/cluster/address.h"

namespace hone {

/// A daemon's configuration. `config/honed.toml` explains each setting.
struct Settings {
  std::string state;
  std::string programs;
  int running_jobs = 16;
  int queued_jobs = 1000;
  int builders = -1;  ///< One for each hardware thread, up to 8.
  bool device = true;
  int credits = 16;
  bool cuda = true;
  int gpu_credits = 0;  ///< Twice the builders, and at least 16.
  std::optional<Address> listen;
  std::string join;
  int silence_seconds = 15;
  int workers = 256;
  int clients = 256;
  std::string log_level = "info";
  int log_megabytes = 10;
  int log_files = 3;
  std::optional<Address> metrics;

  friend bool operator==(const Settings&, const Settings&) = default;
};

/// Throws InputError, with the place of the first fault.
Settings read_settings(const std::filesystem::path& path);

}  // namespace hone
