#pragma once

#include <array>
#include <mutex>

#include "service/plugin/link.h"
#include "support/process.h"

namespace hone {

/// Each lane has a socket of its own, from descriptor 3 on, so searching, building and running can overlap.
enum class Lane : std::uint8_t { search, build, run };
constexpr int lane_count = 3;
constexpr int first_lane_descriptor = 3;

/// A process that runs plug-ins.
class PluginHost {
 public:
  PluginHost(const std::vector<std::string>& command, const std::vector<std::string>& environment);

  /// `objection` is asked several times a second. If it gives a reason, the process is killed. Throws PluginError,
  /// which starts with `who` unless it is the host's own report. Any thread may call it, also from a handler.
  Link::Message call(Lane lane, const std::string& who, const std::string& name, const Link::Message& arguments,
                     const Link::Handler& handler, const std::function<std::string()>& objection);

 private:
  /// Gives how the process ended, or the first reason that it was given.
  std::string end(const std::string& who, const std::string& reason = "");

  std::array<Link, lane_count> links_;
  std::array<std::recursive_mutex, lane_count> in_use_;
  std::optional<TiedProcess> process_;
  std::mutex ending_mutex_;
  std::string ending_;
};

}  // namespace hone
