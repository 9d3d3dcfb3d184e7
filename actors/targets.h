#pragma once

#include "actors/local_executor.h"
#include "service/config/descriptions.h"

namespace hone::actors {

struct Overview;

/// What the names of targets stand for. Everything here throws InputError.
class Targets {
 public:
  Targets(LocalExecutor& executor, const std::filesystem::path& state);

  /// The processor that a job is for, and the machine to plan for until a device is found.
  std::pair<Processor, Machine> resolve(const JobSpec& spec);
  /// The targets that may stand for a processor of this name, the plainest first.
  std::vector<std::string> names_for(const std::string& processor) const;
  /// Those that are known, each with the devices that can time it.
  Json list(const Overview& overview);

 private:
  Processor processor_of(const std::string& target, const Description& description);

  LocalExecutor& executor_;
  std::vector<std::filesystem::path> folders_;
};

}  // namespace hone::actors
