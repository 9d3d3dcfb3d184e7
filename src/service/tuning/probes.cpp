#include "service/tuning/probes.h"

#include <bit>

namespace hone {

std::vector<Probe> Probes::at_start(double now) {
  const JobPlan& plan = session_.plan();
  std::vector<Probe> probes;
  if (!plan.spec.runner.empty() || plan.spec.estimated) return probes;
  // They would only serve to share out the time, and there is none.
  if (plan.spec.model && plan.spec.has_no_search()) return probes;
  // Kernels of about one size share a probe of the bandwidth.
  std::map<u64, std::vector<TaskStatus*>> by_size;
  for (int task = 0; task < count_of(plan.tasks); ++task) {
    TaskStatus& shown = session_.status().tasks[task];
    by_size[std::bit_floor(static_cast<u64>(shown.bytes))].push_back(&shown);
    // A model has one baseline for all its tasks, from its check.
    if (plan.spec.model || shown.baseline_seconds > 0) continue;
    probes.push_back({task, session_.build_request(task, BuildRequest::Output::baseline, {}),
                      [&shown](const Artifact& artifact, double seconds) {
                        shown.baseline_seconds = seconds;
                        shown.baseline_estimated = artifact.is_slice();
                      }});
  }
  if (plan.tasks[0].target.is_gpu()) return probes;
  // A job that is resumed has its roofline already.
  if (const double known = session_.status().peak_flops; known > 0) {
    session_.record_peak(known / 2);
    return probes;
  }
  probes.push_back(peak(now));
  for (const auto& group : by_size) {
    probes.push_back(rate(bandwidth_probe(plan.tasks[0].target, static_cast<i64>(group.first)),
                          [tasks = group.second](double bytes) {
                            for (TaskStatus* task : tasks) task->bandwidth = bytes;
                          }));
  }
  if (std::ranges::any_of(plan.tasks, [](const Task& task) { return task.target.cold_weights; }))
    probes.push_back(rate(bandwidth_probe(plan.tasks[0].target, INT64_MAX),
                          [this](double bytes) { session_.record_cold_bandwidth(bytes); }));
  return probes;
}

std::optional<Probe> Probes::during_search(double now) {
  return session_.status().peak_flops > 0 && now > next_peak_seconds_ ? std::optional(peak(now)) : std::nullopt;
}

Probe Probes::peak(double now) {
  next_peak_seconds_ = 2 + 3 * now;
  return rate(peak_probe(session_.plan().tasks[0].target), [this](double rate) { session_.record_peak(rate); });
}

Probe Probes::rate(const PeakProbe& probe, const std::function<void(double)>& record) const {
  return {0,
          {session_.status().job, BuildRequest::Output::candidate, probe.source, probe.trace,
           session_.plan().tasks[0].target},
          [=, operations = probe.operations](const Artifact&, double seconds) { record(operations / seconds); }};
}

}  // namespace hone
