#pragma once

#include <algorithm>

#include "target/target.h"

namespace hone {

/// A node's processor, as the compiler knows it and as the system describes it.
struct Machine {
  Processor processor;
  Hardware hardware;
  std::string kind;  ///< Machines of one kind take the same time for a program, given enough cores.
};

inline Machine make_machine(const Processor& processor, const Hardware& hardware) {
  return {processor, hardware, Target{processor, hardware}.identity()};
}

/// What a device must have to time a job's candidates. The default is met by any.
struct Need {
  std::string kind;
  int cores = 0;
  double memory_bytes = 0;

  friend bool operator==(const Need&, const Need&) = default;
};

constexpr int most_gpus = 16;
constexpr int oldest_architecture = 75;

/// 90 for sm_90.
inline int architecture_of(const Processor& gpu) {
  return gpu.name.starts_with("sm_") ? std::atoi(gpu.name.c_str() + 3) : 0;
}

}  // namespace hone
