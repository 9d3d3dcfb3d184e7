#include "actors/targets.h"

#include <fmt/ranges.h>

#include "actors/overview.h"
#include "support/errors.h"
#include "target/gpu.h"
#include "target/instructions.h"

namespace hone::actors {

Targets::Targets(LocalExecutor& executor, const std::filesystem::path& state)
    : executor_(executor), folders_{sibling_program(HONE_TARGETS_FROM_PROGRAMS), state / "targets"} {}

Processor Targets::processor_of(const std::string& target, const Description& description) {
  const char* triple = target.starts_with("aarch64:")   ? aarch64_triple
                       : target.starts_with("hexagon:") ? hexagon_triple
                                                        : "";
  Processor processor = executor_.processor(description.cpu, triple);
  processor.extensions = description.extensions.value_or(processor.extensions);
  const std::vector<std::string> known = known_extensions(processor.architecture());
  for (const std::string& extension : processor.extensions) {
    if (std::ranges::count(known, extension) == 0)
      throw input_error("{}: there is no extension '{:.40}'; there are: {}", target, extension,
                        fmt::join(known, ", "));
  }
  return processor;
}

std::pair<Processor, Machine> Targets::resolve(const JobSpec& spec) {
  const std::string name = processor_named_by(spec.target);
  if (is_cuda(spec.target)) {
    if (spec.estimated) throw InputError("a GPU's times cannot be estimated; 'hone sample' needs no device");
    const Machine gpu = typical_gpu(name);
    return {gpu.processor, gpu};
  }
  const Machine& own = executor_.offer().machine;
  if (name.empty()) return {own.processor, own};
  const Description description = describe_target(spec.target, folders_);
  const Processor processor = processor_of(spec.target, description);
  return {processor, can_emulate(spec.target) ? make_machine(processor, description.hardware) : own};
}

std::vector<std::string> Targets::names_for(const std::string& processor) const {
  if (processor.starts_with("sm_")) return {"cuda:" + processor};
  std::vector<std::string> names{"cpu", "cpu:" + processor};
  for (const auto& [target, description] : read_descriptions(folders_)) {
    if (description.cpu == processor) names.push_back(target);
  }
  constexpr std::string_view hexagon = "hexagon";
  names.push_back(processor.starts_with(hexagon) ? "hexagon:" + processor.substr(hexagon.size())
                                                 : "aarch64:" + processor);
  return names;
}

Json Targets::list(const Overview& overview) {
  Json all = Json::array();
  const auto add = [&](const std::string& target, const std::string& about, const Processor& processor) {
    Json devices = Json::array();
    for (const MemberStatus& member : overview.runners.members) {
      const Machine& machine = member.offer.machine;
      if (target == "cpu" ? machine.kind == overview.own.machine.kind : can_run(machine.processor, processor))
        devices.push_back(member.offer.node + "/" + member.offer.device_name());
    }
    std::vector<std::string_view> instructions;
    for (const DotInstruction* each : dot_instructions(processor)) {
      if (std::ranges::count(instructions, each->name) == 0) instructions.push_back(each->name);
    }
    if (processor.has(half_extension)) instructions.emplace_back("f16 fmla");
    const char* without = !can_emulate(target)      ? "none"
                          : is_checkable(processor) ? "estimated"
                                                    : "estimated, unchecked";
    all.push_back({{"target", target},
                   {"about", about},
                   {"processor", processor.name},
                   {"instruction_set", processor.instruction_set},
                   {"instructions", instructions},
                   {"times", devices.empty() ? without : "measured"},
                   {"devices", devices}});
  };
  add("cpu", "This machine", overview.own.machine.processor);
  add("cuda", "Any NVIDIA GPU from sm_75 on", gpu_processor(""));
  for (const auto& [target, description] : read_descriptions(folders_))
    add(target, description.about, processor_of(target, description));
  for (const MemberStatus& member : overview.runners.members) {
    const Processor& processor = member.offer.machine.processor;
    const bool is_arm = processor.architecture() == Architecture::aarch64;
    const std::string target = (processor.is_gpu() ? "cuda:" : is_arm ? "aarch64:" : "cpu:") + processor.name;
    if (std::ranges::none_of(all, [&](const Json& known) { return known["target"] == target; }))
      add(target, member.offer.machine.hardware.model, processor);
  }
  return all;
}

}  // namespace hone::actors
