#include "service/control/job.h"

#include <unistd.h>

#include <filesystem>
#include <set>

#include "hone/error.h"

namespace hone {
void JobSpec::add(Source source) {
  const bool is_model = source.text.empty() && is_model_path(source.path);
  if (model || (is_model && !sources.empty()))
    throw InputError("a model is a job of its own; give no other file with it");
  if (is_model) {
    model = {std::filesystem::absolute(source.path), std::move(source.sizes)};
    model->ranges = std::move(source.ranges);
  } else {
    sources.push_back(std::move(source));
  }
}

void PluginSpec::run_as_here() {
  folder = std::filesystem::current_path();
  for (char** entry = environ; *entry; ++entry) {
    const std::string variable = *entry;
    const size_t equals = variable.find('=');
    if (equals != std::string::npos && equals > 0)
      environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
}

void PluginSpec::keep_only_paths() {
  const std::set<std::string> kept{"PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "SSH_AUTH_SOCK"};
  std::erase_if(environment, [&](const auto& variable) { return !kept.contains(variable.first); });
}

void TaskStatus::set_best(double at_seconds, double best) {
  best_seconds = best;
  while (!history.empty() && history.back().second <= best) {
    at_seconds = history.back().first;
    history.pop_back();
  }
  if (best > 0) history.emplace_back(at_seconds, best);
}

std::string JobStatus::state_text() const {
  const bool has_reason = stop_reason != StopReason::none && stop_reason != StopReason::cancelled;
  return std::string(name_of(state)) + (has_reason ? " (" + std::string(name_of(stop_reason)) + ")" : "");
}

void JobStatus::warn(std::string_view warning) {
  if (std::ranges::count(warnings, warning) == 0) warnings.emplace_back(warning);
}

std::vector<const TaskStatus*> JobStatus::tasks_by_share() const {
  auto sorted = mapped(tasks, [](const TaskStatus& task) { return &task; });
  std::ranges::stable_sort(sorted, std::greater(), &TaskStatus::total_seconds);
  return sorted;
}

}  // namespace hone
