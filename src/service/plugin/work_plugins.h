#pragma once

#include "kernel/check/checker.h"
#include "service/plugin/task_services.h"

namespace hone {

/// Has a job's builder work on candidates of one task. Throws PluginError.
std::vector<BuildResult> build_with_plugin(Plugins& plugins, int task, const std::vector<BuildRequest>& requests);

/// Has a job's runner time the artifacts of one task, and checks the outputs that it returns.
class PluginRunner {
 public:
  PluginRunner(Plugins& plugins, int task);

  /// Throws PluginError.
  std::vector<RunResult> run(const std::vector<RunRequest>& requests);

 private:
  struct Exam {
    std::vector<std::string> tensors;
    std::unique_ptr<Checker> checker;
  };

  Exam& exam(bool real_values);
  std::vector<Measurement> measure(const std::vector<const Artifact*>& artifacts, bool real_values);
  std::vector<Measurement> finals(const RunRequest& request);
  std::optional<std::string> judge(std::span<const std::string> outputs, bool real_values);

  Plugins& plugins_;
  int number_;
  const Kernel& kernel_;
  TaskServices services_;
  std::array<Exam, 2> exams_;
};

}  // namespace hone
