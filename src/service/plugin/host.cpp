#include "service/plugin/host.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

namespace hone {

PluginHost::PluginHost(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
  // For a host that stops in the middle of a message.
  constexpr timeval longest_transfer{60, 0};
  std::map<int, int> descriptors{{STDOUT_FILENO, STDERR_FILENO}, {STDERR_FILENO, STDERR_FILENO}};
  std::array<Descriptor, lane_count> far_ends{Descriptor(), Descriptor(), Descriptor()};
  for (int lane = 0; lane < lane_count; ++lane) {
    auto [ours, theirs] = socket_pair();
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
      setsockopt(ours.get(), SOL_SOCKET, option, &longest_transfer, sizeof longest_transfer);
    links_[lane] = Link(std::move(ours));
    descriptors[first_lane_descriptor + lane] = (far_ends[lane] = std::move(theirs)).get();
  }
  process_.emplace(command, descriptors, environment);
}

std::string PluginHost::end(const std::string& who, const std::string& reason) {
  const std::scoped_lock lock(ending_mutex_);
  const std::string fate = process_->end();
  if (ending_.empty()) ending_ = fmt::format("{} {}", who, reason.empty() ? fate : reason);
  return ending_;
}

Link::Message PluginHost::call(Lane lane, const std::string& who, const std::string& name,
                               const Link::Message& arguments, const Link::Handler& handler,
                               const std::function<std::string()>& objection) {
  const std::scoped_lock lock(in_use_[static_cast<size_t>(lane)]);
  try {
    return links_[static_cast<size_t>(lane)].call(name, arguments, handler, [&] {
      if (const std::string reason = objection(); !reason.empty()) throw PluginError(end(who, reason));
    });
  } catch (const PluginError&) {
    throw;
  } catch (const Link::Closed&) {
    throw PluginError(end(who));
  } catch (const std::exception& error) {
    // The link may have been left in the middle of a message.
    throw PluginError(end(who, fmt::format("could not be called: {}", error.what())));
  }
}

}  // namespace hone
