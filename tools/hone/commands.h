#pragma once

#include "service/control/connection.h"
#include "service/control/job.h"
#include "tools/hone/options.h"

namespace hone::cli {

enum ExitStatus : std::uint8_t { done = 0, failed = 1, bad_input = 2, interrupted = 130 };

/// What every command works with.
class Context {
 public:
  explicit Context(const Options& given) : options(given), state(given.state) {}

  /// Connects when first called, and starts a daemon if that is allowed.
  Connection& daemon();
  /// Reads the kernel files.
  JobSpec spec() const;
  /// Prints one or the other, as the options say.
  void print(const Json& document, const std::string& text) const;

  const Options& options;
  const StateFolder state;
  ExitStatus exit_status = done;

 private:
  std::optional<Connection> daemon_;
};

using Commands = std::map<std::string, void (*)(Context&)>;
/// On stderr, even with --quiet.
void print_warnings(const std::vector<std::string>& warnings);

Commands job_commands();
Commands database_commands();
Commands daemon_commands();

/// Throws InputError for bad input, and any other exception if the daemon fails.
ExitStatus run(const Options& options);

}  // namespace hone::cli
