#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <vector>

#include "support/channel.h"

namespace hone {

/// A program that stands beside the running one.
std::filesystem::path sibling_program(const std::string& name);

/// Starts a program in a session of its own. It inherits only `descriptors`, each given by its number in the child,
/// and has /dev/null for the standard ones not among them.
pid_t spawn(const std::vector<std::string>& command, const std::map<int, int>& descriptors,
            const std::vector<std::string>& extra_environment = {});

/// A child that dies with this object or with this process, and takes all that it has started with it.
class TiedProcess {
 public:
  /// As for `spawn`.
  TiedProcess(const std::vector<std::string>& command, const std::map<int, int>& descriptors,
              const std::vector<std::string>& extra_environment = {});
  ~TiedProcess() { end(); }

  /// Kills it unless it has ended, and says how it did, such as "crashed: Aborted".
  std::string end();

 private:
  Descriptor lifeline_;
  pid_t pid_ = -1;
  int status_ = 0;
};

/// A warm child that answers requests. It is started when first needed, and again after it dies.
class ChildProcess {
 public:
  ChildProcess(std::filesystem::path program, std::vector<std::string> extra_environment)
      : program_(std::move(program)), environment_(std::move(extra_environment)) {}
  ~ChildProcess() { end(); }

  struct Reply {
    enum class Kind : std::uint8_t { answered, died, timed_out, abandoned };
    Kind kind;
    std::string text;  ///< The answer, or how the child died.
    int signal = 0;
  };

  void start();
  /// Unless it answered, the child is dead when this returns. `abandon` is asked several times a second.
  Reply call(std::string_view request, double timeout_seconds, const std::function<bool()>& abandon);
  /// Kills and reaps the child, and gives its wait status.
  int end();

 private:
  std::filesystem::path program_;
  std::vector<std::string> environment_;
  pid_t pid_ = -1;
  Channel channel_;
};

/// The main loop of such a child. It dies with its parent.
int serve_parent(const std::function<std::string(std::string_view)>& answer);

/// Passes over expressions recurse, and a statement may have 10,000 terms. This holds for later threads and
/// children.
void allow_deep_recursion();

}  // namespace hone
