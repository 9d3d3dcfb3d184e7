#pragma once

#include "target/target.h"

namespace hone {

/// A node's processor, as the compiler knows it and as the system describes it.
struct Machine {
  Processor processor;
  Host host;
  std::string kind;  ///< Machines of one kind take the same time for a program, given enough cores.
};

inline Machine make_machine(const Processor& processor, const Host& host) {
  return {processor, host, Target{processor, host}.identity()};
}

/// What a device must have to time a job's candidates. The default is met by any.
struct Need {
  std::string kind;
  int cores = 0;
  double memory_bytes = 0;

  friend bool operator==(const Need&, const Need&) = default;
};

constexpr int most_builders = 256;
constexpr int most_credits = 256;

/// What a node lends to the coordinator.
struct Offer {
  std::string node;
  std::string address;  ///< Empty for the coordinator itself.
  Machine machine;
  int builders = 0;
  int credits = 0;  ///< Of its device, or 0 if it lends none.

  bool meets(const Need& need) const {
    return machine.host.cores >= need.cores &&
           static_cast<double>(machine.host.memory_bytes) >= need.memory_bytes &&
           (need.kind.empty() || need.kind == machine.kind);
  }
};

}  // namespace hone
