#include "service/tuning/job_plan.h"

#include <fmt/ranges.h>

#include "backend/common/version.h"
#include "kernel/language/c_names.h"
#include "kernel/language/parse.h"
#include "search/cost/roofline.h"
#include "search/policy/policy.h"
#include "service/tuning/task_scheduler.h"
#include "support/errors.h"
#include "target/gpu.h"

namespace hone {
namespace {

constexpr int most_threads = 1024;
constexpr size_t most_kernels = 64;
constexpr size_t most_model_kernels = 512;
constexpr i64 most_calls = 1'000'000;
constexpr size_t most_plugins = 64;
constexpr int highest_priority = 100;
/// Checking keeps a second copy of the outputs, and the finals a second set of inputs.
constexpr double memory_per_tensor_byte = 4;

double tensor_bytes(const Kernel& kernel) {
  return sum_of((kernel.ranged ? *kernel.ranged : kernel).tensors, &Tensor::bytes);
}

void check_name(std::string_view what, const std::string& name, std::span<const std::string_view> known) {
  if (std::ranges::find(known, name) != known.end()) return;
  throw input_error("unknown {} '{}'; there are {}", what, name, fmt::join(known, ", "));
}

void check_plugins(const PluginSpec& plugins) {
  if (plugins.files.size() + plugins.objects.size() > most_plugins)
    throw input_error("a job has {} plug-in files and objects at most", most_plugins);
  if (!(plugins.timeout_seconds >= 0.1 && plugins.timeout_seconds <= 1e6))
    throw InputError("a plug-in's timeout is 0.1 to 1e6 seconds");
  for (const std::string& file : plugins.files) {
    if (!file.ends_with(".py") && !file.ends_with(".so"))
      throw input_error("{}: a plug-in is a Python file (.py) or a shared library (.so)", file);
  }
}

void check_suits_gpu(const Kernel& kernel) {
  for (const Tensor& tensor : kernel.tensors) {
    if (tensor.recurrence >= 0 || is_scatter(tensor.body)) {
      throw input_error("{} has a {}, for {}, which Hone cannot yet run on a GPU", kernel.name,
                        tensor.recurrence >= 0 ? "recurrence" : "scatter", tensor.name);
    }
  }
}

void check_typical(const JobPlan& plan) {
  std::set<std::string> names;
  for (const Task& task : plan.tasks) {
    for (const RunTimeSize& size : (task.kernel.ranged ? *task.kernel.ranged : task.kernel).sizes)
      names.insert(size_identifier(size.name));
  }
  for (const auto& [name, values] : plan.spec.typical) {
    if (!names.contains(size_identifier(name)))
      throw input_error("--typical {}: no size of that name has a range", name);
  }
}

}  // namespace

RecordKey JobPlan::key_of(int task) const {
  const Target& target = tasks[task].target;
  return {tasks[task].kernel.key(),
          target.identity(),
          target.threads,
          has_cold_inputs(task),
          target.cold_weights,
          spec.estimated && spec.runner.empty(),
          spec.runner};
}

bool JobPlan::has_cold_inputs(int task) const {
  const Kernel& kernel = tasks[task].kernel.ranged ? *tasks[task].kernel.ranged : tasks[task].kernel;
  if (spec.cold_cache || !spec.model || spec.model->context == 0 || kernel.sizes.empty()) return spec.cold_cache;
  // Between two calls of a decoder's layer, all the others pass through the processor's caches.
  const auto is_cache = [position = kernel.size_variables()[0].terms()[0].id](const Tensor& tensor) {
    return tensor.role == Role::input && !tensor.shape.empty() && tensor.lengths()[0].uses(position);
  };
  return std::ranges::any_of(kernel.tensors, is_cache);
}

double JobPlan::longest_whole_seconds() const {
  // A trial makes up to ten calls, and each task should get some tens of trials.
  constexpr double calls_in_a_budget = 200;
  // Below this a slice would save little, and above it the search would crawl whatever its budget.
  constexpr double least = 30e-3;
  constexpr double most = 0.3;
  constexpr double with_no_budget = 0.1;
  if (!is_timed_by_hone() || tasks[0].target.is_gpu()) return 0;
  return spec.seconds > 0 ? std::clamp(spec.seconds / calls_in_a_budget / count_of(tasks), least, most)
                          : with_no_budget;
}

double JobPlan::thoroughness() const {
  // The reference then takes a tenth of a task's time, in its trials and its finals together.
  constexpr double ample_seconds = 2;
  return spec.seconds > 0 ? std::clamp(spec.seconds / count_of(tasks) / ample_seconds, least_thoroughness, 1.0) : 1;
}

double JobPlan::first_choice_effort() const {
  // So many trials take about the time that `thoroughness` counts as ample.
  constexpr double ample_trials = 50;
  const double task_count = count_of(tasks);
  const double by_trials = spec.trials < 0 ? 1 : static_cast<double>(spec.trials) / task_count / ample_trials;
  // Any job can afford one task's full effort.
  return std::max({std::min(thoroughness(), by_trials), 1 / task_count, least_thoroughness});
}

double JobPlan::least_possible_seconds(int task) const {
  return is_timed_by_hone() && !tasks[task].target.is_gpu() && tasks[task].kernel.sizes.empty()
             ? hone::least_possible_seconds(tasks[task].kernel, tasks[task].target)
             : 0;
}

JobPlan JobPlan::only(int task) const {
  JobPlan alone{spec, {tasks[task]}, need};
  alone.spec.sources = {spec.sources[task]};
  alone.spec.call_counts = {};
  alone.spec.nodes = {};
  alone.spec.typical = {};
  // A size that only the job's other kernels have would now be refused.
  if (Source& source = alone.spec.sources[0]; !source.sizes.empty() || !source.ranges.empty()) {
    std::set<std::string> defined;
    parse_kernel(source, &defined);
    std::erase_if(source.sizes, [&](const auto& size) { return !defined.contains(size.first); });
    std::erase_if(source.ranges, [&](const auto& size) { return !defined.contains(size.first); });
  }
  return alone;
}

int JobPlan::codegen() const {
  constexpr int first_foreign = 1'000'000;
  if (spec.builder.empty()) return codegen_version;
  return first_foreign + static_cast<int>(XXH3_64bits(spec.builder.data(), spec.builder.size()) % 2'000'000'000);
}

void JobPlan::move_to(const Machine& machine, int threads) {
  if (threads == 0) threads = machine.hardware.cores;
  need = {machine.kind,
          machine.processor.is_gpu() ? machine.hardware.cores : std::min(threads, machine.hardware.cores)};
  // Activations, code and other programs want the rest of the last cache.
  const i64 last_cache =
      machine.processor.is_gpu()
          ? machine.hardware.l2_bytes
          : std::max(machine.hardware.l2_bytes, machine.hardware.l3_bytes * machine.hardware.l3_used_by(threads));
  const bool cold_weights = spec.cold_weights || (spec.model && spec.model->weight_bytes > last_cache / 2);
  for (Task& task : tasks) {
    task.target = machine.processor.is_gpu() ? make_cuda_target(machine.processor, machine.hardware)
                                             : make_cpu_target(task.target.processor, machine.hardware, threads);
    task.target.cold_weights = cold_weights && !spec.cold_cache && task.kernel.has_weights();
    task.target.uses_openmp = !spec.runner.empty();
    need.memory_bytes = std::max(need.memory_bytes, memory_per_tensor_byte * tensor_bytes(task.kernel));
  }
  for (int task = 0; task < count_of(tasks); ++task) tasks[task].target.cold_inputs = has_cold_inputs(task);
  if (!spec.runner.empty()) need = {"runner " + spec.runner};
}

std::string processor_named_by(const std::string& target) {
  if (target == "cpu" || target == "cuda") return "";
  for (const std::string_view family : {"cpu:", "cuda:", "aarch64:", "hexagon:"}) {
    if (target.starts_with(family) && target.size() > family.size()) return target.substr(family.size());
  }
  throw input_error(
      "the target '{}' is not supported; use cpu, cuda, or one such as cpu:znver4, cuda:sm_90, "
      "aarch64:cortex-a76 or hexagon:v66",
      target);
}

JobPlan make_plan(JobSpec spec, const Processor& processor, const Machine& machine) {
  const size_t tasks_for_each = spec.importance.empty() ? 1 : most_anchors;
  if (spec.model && spec.sources.size() > most_model_kernels * tasks_for_each) {
    throw input_error("{}: it has {} distinct kernels, more than the limit of {}", spec.model->path,
                      spec.sources.size(), most_model_kernels);
  }
  if (spec.sources.empty() || (!spec.model && spec.sources.size() > most_kernels * tasks_for_each))
    throw input_error("a job has 1 to {} kernels", most_kernels);
  if (std::ranges::any_of(spec.call_counts, [](i64 calls) { return calls < 1 || calls > most_calls; }))
    throw input_error("a kernel's weight is 1 to {}", most_calls);
  if (spec.threads < 0 || spec.threads > most_threads)
    throw input_error("a kernel runs on 1 to {} threads", most_threads);
  if (is_cuda(spec.target) && spec.threads > 1)
    throw InputError("--threads is for CPUs; a GPU's threads are searched for");
  if (!processor.capabilities().runs_linux && spec.threads > 1)
    throw InputError("a kernel for Hexagon runs on one thread, since its library starts none");
  if (!(spec.seconds >= 0 && spec.seconds <= 1e8))
    throw InputError("a time budget is positive, and at most 1e8 seconds");
  if (spec.priority < -highest_priority || spec.priority > highest_priority)
    throw input_error("a priority is -{0} to {0}", highest_priority);
  check_name("strategy", spec.strategy, strategy_names);
  check_name("cost model", spec.cost_model, cost_model_names);
  check_name("task scheduler", spec.task_scheduler, task_scheduler_names);
  check_plugins(spec.plugins);

  JobPlan plan{std::move(spec)};
  std::set<std::string> sizes;
  std::set<std::string> names;
  for (const Source& source : plan.spec.sources) {
    const Kernel& kernel = plan.tasks.emplace_back(Task{parse_kernel(source, &sizes), {processor}}).kernel;
    if (!names.insert(kernel.name).second) throw input_error("two kernels of this job are named '{}'", kernel.name);
    if (is_cuda(plan.spec.target)) check_suits_gpu(kernel);
  }
  for (const Source& source : plan.spec.sources) {
    std::vector<std::string> given = mapped(source.sizes, [](const auto& size) { return size.first; });
    for (const auto& [name, range] : source.ranges) given.push_back(name);
    for (const std::string& name : given) {
      if (!sizes.contains(name))
        throw input_error("-D {}: there is no such size; the sizes are: {}", name, fmt::join(sizes, ", "));
    }
  }
  check_typical(plan);
  plan.move_to(machine, plan.spec.threads);
  return plan;
}

void check_runnable(const JobPlan& plan, i64 memory_bytes) {
  if (!plan.spec.model && plan.spec.trials >= 0 && plan.spec.trials < count_of(plan.tasks))
    throw InputError(
        plan.spec.importance.empty()
            ? "each kernel needs at least one trial"
            : fmt::format("each anchor of each kernel needs a trial, which makes {}", plan.tasks.size()));
  for (const Task& task : plan.tasks) {
    const double bytes = tensor_bytes(task.kernel);
    if (const double most = task.target.processor.capabilities().addressable_bytes; bytes > most)
      throw input_error("the tensors of {} take more than {:g} GiB, which is the limit for {}", task.kernel.name,
                        most / 0x1p30, plan.spec.target);
    const double allowed = static_cast<double>(memory_bytes) / memory_per_tensor_byte;
    if (bytes > allowed) {
      throw input_error(
          "the tensors of {} take {:.1f} GiB, more than the {:.1f} GiB that can be tuned in the "
          "largest machine's memory",
          task.kernel.name, bytes / 0x1p30, allowed / 0x1p30);
    }
  }
}

JobStatus initial_status(i64 id, const JobPlan& plan) {
  JobStatus status{.job = id,
                   .time_budget = plan.spec.seconds,
                   .trial_budget = plan.spec.trials,
                   .priority = plan.spec.priority,
                   .runner = plan.spec.runner,
                   .estimated = plan.spec.estimated};
  if (plan.spec.model && !plan.spec.model->warning.empty()) status.warn(plan.spec.model->warning);
  for (const Task& task : plan.tasks) {
    TaskStatus& shown = status.tasks.emplace_back(TaskStatus{.name = task.kernel.name, .flop = task.kernel.flop()});
    for (const int id : task.kernel.arguments()) shown.bytes += task.kernel.tensors[id].bytes();
    const size_t at = status.tasks.size() - 1;
    shown.calls = plan.spec.calls_of(at);
    if (at < plan.spec.importance.size()) shown.importance = plan.spec.importance[at];
    if (at < plan.spec.nodes.size()) shown.nodes = plan.spec.nodes[at];
  }
  if (plan.spec.model)
    status.model = {.name = kernel_name_for(plan.spec.model->path), .digest = plan.spec.model->digest};
  return status;
}

}  // namespace hone
