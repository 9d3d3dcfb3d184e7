#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hone/error.h"

namespace hone {

/// A connection to Hone's daemon, for one thread at a time. A call throws InputError if its arguments are at fault,
/// and std::runtime_error if the daemon is.
class [[gnu::visibility("default")]] Client {
 public:
  struct Kernel {
    std::string path;  ///< Names the kernel, and appears in errors.
    std::string text;
    std::map<std::string, std::int64_t> sizes = {};

    /// Of an `.onnx` model it keeps only the path, since the daemon reads that.
    static Kernel read(const std::string& path, std::map<std::string, std::int64_t> sizes = {});
  };

  /// As the options of `hone tune`.
  struct Options {
    std::string target = "cpu";
    int threads = 0;  ///< 0 is one for each core.
    bool cold_cache = false;
    double seconds = 0;        ///< 0 is no limit.
    std::int64_t trials = -1;  ///< -1 is no limit.
    std::optional<std::uint64_t> seed = {};
    std::string strategy = "evolutionary";
    std::string cost_model = "xgboost";
    int priority = 0;
    std::vector<std::string> plugins = {};  ///< Python files and shared libraries.
    std::map<std::string, std::string> params = {};
    double plugin_timeout = 30;
    std::string runner = {};  ///< For `show` and `export_libraries`.
    bool estimate = false;
  };

  /// Sizes that are set at run time, as `-D NAME=LOW..HIGH` and `--typical` give them.
  struct Ranges {
    std::map<std::string, std::pair<std::int64_t, std::int64_t>> sizes;
    std::map<std::string, std::vector<std::int64_t>> typical = {};
  };

  struct Task {
    std::string name;
    double flop = 0;
    std::int64_t trials = 0;
    double baseline_seconds = 0;  ///< Both are 0 until they are known.
    double best_seconds = 0;
  };

  /// The fields are those of `hone status JOB --json`. Text is empty where that has null.
  struct Job {
    std::int64_t id = 0;
    bool ended = false;
    std::string state;
    std::string stop_reason;
    std::string error;
    std::string waiting;
    double seconds = 0;
    std::vector<Task> tasks;
    bool estimated = false;
  };

  /// An empty `state` is the folder that `hone` would use. With `start`, a daemon is started if none serves it.
  explicit Client(const std::string& state = "", bool start = true);
  ~Client();
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;

  /// Gives the job's id. The job outlives this client.
  std::int64_t submit(const std::vector<Kernel>& kernels, const Options& options);
  Job status(std::int64_t job);
  /// Returns once the job has ended, and calls `on_progress` a few times a second until then.
  Job wait(std::int64_t job, const std::function<void(const Job&)>& on_progress = {});
  std::vector<Job> jobs();
  void pause(std::int64_t job);
  void resume(std::int64_t job);
  void cancel(std::int64_t job);

  /// The best known schedule, as "trace", "loops", "c", "llvm", "cuda" or "asm".
  std::string show(const Kernel& kernel, const Options& options, const std::string& form);
  /// Writes each kernel's header and libraries, and gives their paths.
  std::vector<std::string> export_libraries(const std::vector<Kernel>& kernels, const Options& options,
                                            const std::string& folder);

  /// The same three, with ranges for the kernels' sizes.
  std::int64_t submit(const std::vector<Kernel>& kernels, const Options& options, const Ranges& ranges);
  std::string show(const Kernel& kernel, const Options& options, const std::string& form, const Ranges& ranges);
  std::vector<std::string> export_libraries(const std::vector<Kernel>& kernels, const Options& options,
                                            const std::string& folder, const Ranges& ranges);

  /// Any command of the control protocol, with its arguments and its result as JSON text.
  std::string call(const std::string& command, const std::string& arguments = "{}");

 private:
  struct Link;
  std::unique_ptr<Link> link_;
};

}  // namespace hone
