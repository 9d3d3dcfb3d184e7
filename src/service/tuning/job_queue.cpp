#include "service/tuning/job_queue.h"

#include <fmt/format.h>

#include <algorithm>

#include "target/gpu.h"

namespace hone {

std::string JobQueue::place(JobPlan& plan, const JobStatus& status) const {
  // A plug-in that runs is the job's own device.
  std::string reason = !plan.spec.runner.empty()                              ? ""
                       : plan.spec.estimated && can_emulate(plan.spec.target) ? find_emulator(plan)
                                                                              : find_device(plan, status);
  if (!reason.empty() && plan.spec.estimated && plan.spec.target.starts_with("cpu:")) reason = find_emulator(plan);
  if (!reason.empty()) return reason;
  if (plan.tasks[0].target.is_gpu() && !has_cuda_builders &&
      (plan.spec.builder.empty() || plan.spec.runner.empty()))
    return "no worker offers a builder with NVRTC";
  return has_builders ? "" : "no worker offers a builder";
}

std::string JobQueue::find_emulator(JobPlan& plan) const {
  // qemu has no AVX-512, so x86 code is compiled again for the processor that checks it.
  const bool is_x86 = plan.tasks[0].target.processor.architecture() == Architecture::x86;
  const Offer* chosen = nullptr;
  for (const Offer& device : devices) {
    const bool suits = device.gpu < 0 && device.meets({.memory_bytes = plan.need.memory_bytes}) &&
                       (!is_x86 || device.machine.processor.architecture() == Architecture::x86);
    if (suits && (!chosen || device.address.empty())) chosen = &device;
  }
  if (!chosen) return "no worker lends a CPU to emulate " + plan.spec.target + " on";
  plan.need = {chosen->machine.kind, 1, plan.need.memory_bytes};
  if (is_x86) plan.stand_in = chosen->machine.processor;
  return "";
}

std::string JobQueue::find_device(JobPlan& plan, const JobStatus& status) const {
  const std::string name = processor_named_by(plan.spec.target);
  const Processor wanted = is_cuda(plan.spec.target) ? gpu_processor(name) : plan.tasks[0].target.processor;
  const bool is_named = wanted.is_gpu() || !name.empty();
  // Times from unlike processors are never ranked together, so a job that has run stays with its kind.
  const Need need = is_named ? Need{status.processor, status.cores, plan.need.memory_bytes} : plan.need;
  const auto preference = [&](const Offer& device) {
    const int cores = device.machine.hardware.cores;
    return std::tuple(device.machine.processor.name == wanted.name, cores >= plan.spec.threads,
                      device.address.empty(), cores);
  };
  const Offer* best = nullptr;
  for (const Offer& device : devices) {
    if (device.meets(need) && can_run(device.machine.processor, wanted) &&
        (!best || preference(device) > preference(*best)))
      best = &device;
  }
  if (!best && wanted.is_gpu()) {
    const std::string lacking = !need.kind.empty() ? need.kind : name.empty() ? "a GPU" : name;
    const auto is_too_small = [&](const Offer& device) {
      return can_run(device.machine.processor, wanted) && device.meets({need.kind});
    };
    return fmt::format("no worker has {}{}", lacking,
                       std::ranges::any_of(devices, is_too_small) ? " with enough memory" : "");
  }
  if (!best && need.kind.empty())
    return fmt::format("no worker can run {}, which needs {}", plan.spec.target, wanted.instruction_set);
  if (!best) return fmt::format("no worker has {} core(s) of {}", need.cores, need.kind);
  if (is_named) {
    for (Task& task : plan.tasks) {
      std::erase_if(task.target.processor.extensions,
                    [&](const std::string& extension) { return !best->machine.processor.has(extension); });
    }
    plan.move_to(best->machine, status.threads > 0 ? status.threads : plan.spec.threads);
    if (status.cores > 0) plan.need = need;
  }
  return "";
}

std::map<i64, std::string> JobQueue::decide() {
  std::vector<Entry*> order = mapped(jobs, [](auto& job) { return &job.second; });
  std::ranges::stable_sort(order, std::greater(),
                           [](const Entry* entry) { return std::pair(entry->status.priority, entry->running); });

  std::map<i64, std::string> reasons;
  std::map<std::string, const JobStatus*> first_of_kind;
  int running = 0;
  for (Entry* entry : order) {
    std::string& reason = reasons[entry->status.job] =
        entry->held ? "it was paused" : place(entry->plan, entry->status);
    if (!reason.empty()) continue;
    const JobStatus& first = *first_of_kind.try_emplace(entry->plan.need.kind, &entry->status).first->second;
    if (first.priority > entry->status.priority) {
      reason = fmt::format("job {} has a higher priority", first.job);
    } else if (running++ >= most_running_) {
      reason = fmt::format("the daemon runs {} job(s) at a time", most_running_);
    }
  }
  return reasons;
}

}  // namespace hone
