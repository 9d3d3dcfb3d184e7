#pragma once

#include <algorithm>

#include "target/machine.h"

namespace hone {

constexpr int most_builders = 256;
constexpr int most_credits = 256;

/// One for each builder, and as many again for candidates that wait to be built or run.
constexpr int default_gpu_credits(int builders) { return std::clamp(2 * builders, 16, most_credits); }

/// What a node lends to the coordinator.
struct Offer {
  std::string node;
  std::string address;  ///< Empty for the coordinator itself.
  Machine machine;
  int builders = 0;
  int credits = 0;  ///< Of its device, or 0 if it lends none.
  bool builds_cuda = false;
  std::vector<Machine> gpus;
  int gpu_credits = 0;  ///< Of each.
  int gpu = -1;         ///< In the offer of one device alone, which of the node's GPUs that is.

  std::string device_name() const { return gpu < 0 ? "cpu" : "cuda:" + std::to_string(gpu); }
  /// An offer for each device alone.
  std::vector<Offer> devices() const {
    std::vector<Offer> all{{node, address, machine, 0, credits}};
    for (int at = 0; at < count_of(gpus); ++at) {
      const int usable = architecture_of(gpus[at].processor) >= oldest_architecture ? gpu_credits : 0;
      all.push_back({.node = node, .address = address, .machine = gpus[at], .credits = usable, .gpu = at});
    }
    return all;
  }

  bool meets(const Need& need) const {
    return machine.hardware.cores >= need.cores &&
           static_cast<double>(machine.hardware.memory_bytes) >= need.memory_bytes &&
           (need.kind.empty() || need.kind == machine.kind);
  }
};

}  // namespace hone
