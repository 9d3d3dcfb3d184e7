#pragma once

#include <condition_variable>
#include <thread>

#include "actors/protocols.h"

namespace hone::actors {

/// Releases the cores acquired for a plug-in when it is destroyed, or after a few seconds at the latest, so that a
/// plug-in that hangs does not keep other jobs from being timed.
class CoreLease {
 public:
  explicit CoreLease(const ExecutorActor& executor)
      : timer_([executor](const std::stop_token& ended) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, ended, longest, [] { return false; });
          caf::anon_send(executor, ReleaseCores{});
        }) {}

 private:
  static constexpr std::chrono::seconds longest{3};

  std::jthread timer_;
};

}  // namespace hone::actors
