// Makes libraries. An export first chooses the winners for each target, from the database or from an earlier
// export's record file. The library is then made from those and the source alone, so its bytes can be repeated.

#include "actors/export.h"

#include <ranges>
#include <set>

#include "actors/choose_winners.h"
#include "export/header/c_header.h"
#include "export/header/names.h"
#include "kernel/arguments.h"
#include "kernel/language/c_names.h"
#include "support/errors.h"
#include "support/files.h"

namespace hone::actors {
namespace {

constexpr size_t most_targets = 16;

const std::string& path_of(const JobSpec& spec) { return spec.model ? spec.model->path : spec.sources.at(0).path; }

void refuse_if_it_failed(Node& node, const JobSpec& spec, const ModelSpec& model) {
  if (model.digest.empty()) return;
  const Jobs checks = node.ask_store<Jobs>(FindJobs{.checked_model = model.digest});
  for (const StoredJob& job : std::views::reverse(checks.jobs)) {
    if (is_cuda(Json::parse(job.spec).get<JobSpec>().target) != is_cuda(spec.target)) continue;
    const auto status = Json::parse(job.status).get<JobStatus>();
    if (!status.model || status.model->check != ModelCheck::failed) return;
    throw std::runtime_error(
        fmt::format("{} failed its check in job {}: {}; 'hone export --force' writes it anyway", model.path, job.id,
                    status.error));
  }
}

/// Many models are called model.onnx. An export may replace one of the same model, or of what its file held before.
void refuse_to_overwrite(Node& node, const ModelSpec& model, const std::string& name, const std::string& folder) {
  const std::filesystem::path header = std::filesystem::path(folder) / (name + ".h");
  if (std::error_code ignored; folder.empty() || !is_regular_file(header, ignored)) return;
  const std::string identity = identity_in(read_file(header), name);
  if (identity.empty() || identity == model.digest) return;
  for (const StoredJob& job : node.ask_store<Jobs>(FindJobs{}).jobs) {
    const std::optional<ModelSpec> earlier = Json::parse(job.spec).get<JobSpec>().model;
    if (earlier && earlier->digest == identity &&
        std::filesystem::path(earlier->path).lexically_normal() ==
            std::filesystem::path(model.path).lexically_normal())
      return;
  }
  throw input_error(
      "{} belongs to the export of another model; choose another folder or --name, or replace it with --force",
      header.string());
}

/// Sorts the targets from the most demanding down, since a library runs the first that it can.
void order_for_a_fleet(std::vector<TargetWinners>& targets, std::vector<std::string>& warnings) {
  for (const TargetWinners& each : targets) {
    const Architecture architecture = each.processor.architecture();
    const bool can_choose = architecture == Architecture::x86 || architecture == Architecture::aarch64;
    if (targets.size() > 1 && (!can_choose || architecture != targets[0].processor.architecture()))
      throw InputError("the targets of one library are all x86, or all AArch64");
  }
  std::ranges::stable_sort(targets, [](const TargetWinners& a, const TargetWinners& b) {
    return a.processor.instruction_set != b.processor.instruction_set
               ? a.processor.includes(b.processor.instruction_set)
               : a.processor.extensions.size() > b.processor.extensions.size();
  });
  for (size_t at = 1; at < targets.size(); ++at) {
    const Processor& before = targets[at - 1].processor;
    if (before.instruction_set == targets[at].processor.instruction_set &&
        before.extensions == targets[at].processor.extensions) {
      warnings.push_back(fmt::format("{} has the same instructions as {}, so the library will never choose it",
                                     targets[at].target, targets[at - 1].target));
    }
  }
}

class Exporter {
 public:
  Exporter(Node& node, const Json& request)
      : node_(node),
        folder_(request.value("folder", "")),
        is_forced_(request.value("force", false)),
        may_be_partial_(request.value("partial", false)),
        targets_(request.value("targets", std::vector<std::string>())),
        given_(parse_winners(request.value("winners", std::vector<std::string>()))) {
    if (targets_.size() > most_targets) throw input_error("a library has {} targets at most", most_targets);
    if (std::set(targets_.begin(), targets_.end()).size() < targets_.size())
      throw InputError("a target is named twice");
  }

  Json run(const JobSpec& spec) {
    if (spec.model && !folder_.starts_with('/'))
      throw InputError("a model's export needs a 'folder', as an absolute path");
    if (spec.model) {
      add_library(spec, true);
    } else {
      const JobPlan all = node_.plan(spec);
      check_exportable(node_, all, "");
      for (int task = 0; task < count_of(all.tasks); ++task)
        add_library(all.only(task).spec, all.tasks.size() == 1);
    }
    reply_["warnings"] = warnings_;
    return std::move(reply_);
  }

 private:
  /// The winners that the user has given for this file, if any. Among several, the kernel's name tells which.
  const Winners* given_for(const JobSpec& spec, bool is_alone) const {
    if (given_.empty()) return nullptr;
    for (const Winners& each : given_) {
      const std::string own = kernel_name_for(path_of(spec));
      if ((is_alone && given_.size() == 1) || each.name == (spec.name.empty() ? own : spec.name) ||
          each.targets[0].records[0].kernel == own)
        return &each;
    }
    throw input_error("no record file has winners for {}", path_of(spec));
  }

  /// Gives the plan of the last target.
  JobPlan choose_stored(JobSpec spec, Winners& winners) {
    JobPlan plan;
    for (const std::string& target : targets_.empty() ? std::vector{spec.target} : targets_) {
      spec.target = target;
      plan = node_.plan(spec);
      check_exportable(node_, plan, is_forced_ ? "" : folder_);
      if (plan.spec.model && !is_forced_) refuse_if_it_failed(node_, plan.spec, *plan.spec.model);
      note(plan, winners.targets.emplace_back(stored_winners(node_, plan, may_be_partial_, warnings_)));
    }
    return plan;
  }

  JobPlan choose_given(JobSpec spec, const Winners& given, Winners& winners) {
    for (const std::string& target : targets_) {
      if (!contains(mapped(given.targets, &TargetWinners::target), target))
        throw input_error("the record file has no winners for --target {}", target);
    }
    JobPlan plan;
    for (const TargetWinners& each : given.targets) {
      if (!targets_.empty() && !contains(targets_, each.target)) continue;
      spec.target = each.target;
      plan = node_.plan_for(spec, each.processor, {each.processor, each.schedules().target.hardware});
      check_exportable(node_, plan, is_forced_ ? "" : folder_);
      note(plan, winners.targets.emplace_back(matching_winners(plan, each, warnings_)));
    }
    return plan;
  }

  /// The reply describes the first target.
  void note(const JobPlan& plan, const TargetWinners& winners) {
    const bool is_estimated =
        std::ranges::any_of(winners.records, [](const Record& record) { return record.key.estimated; });
    if (is_estimated && !plan.spec.estimated && !can_emulate(plan.spec.target))
      warnings_.push_back(fmt::format("the code for {} was chosen by estimates, and never timed", winners.target));
    if (!described_.is_null()) return;
    double seconds = 0;
    for (size_t task = 0; task < plan.tasks.size(); ++task) {
      const auto record = std::ranges::find(winners.records, plan.tasks[task].kernel.key(),
                                            [](const Record& each) { return each.key.workload; });
      if (record != winners.records.end())
        seconds += static_cast<double>(plan.spec.calls_of(task)) * record->best_known_seconds();
    }
    described_ = {{"best_seconds", seconds},
                  {"checked", std::ranges::all_of(winners.records, &Record::checked)},
                  {"estimated", is_estimated}};
  }

  void add_library(JobSpec spec, bool is_alone) {
    std::map<std::string, i64>& sizes = spec.model ? spec.model->sizes : spec.sources[0].sizes;
    SizeRanges& ranges = spec.model ? spec.model->ranges : spec.sources[0].ranges;
    const Winners* given = given_for(spec, is_alone);
    if (given) {
      for (const auto& size : given->sizes) {
        if (!ranges.contains(size.first)) sizes.insert(size);
      }
      for (const auto& range : given->ranges) {
        if (!sizes.contains(range.first)) ranges.insert(range);
      }
      if (spec.name.empty()) spec.name = given->name;
      if (spec.model) {
        spec.model->plain_arithmetic |= given->plain_arithmetic;
        spec.model->quantize_activations |= given->quantize_activations;
        if (spec.model->context == 0) spec.model->context = given->context;
      }
    }
    const ModelSpec model = spec.model.value_or(ModelSpec());
    Winners winners{export_name(spec.name, path_of(spec)),
                    sizes,
                    model.plain_arithmetic,
                    ranges,
                    model.context,
                    model.quantize_activations};
    if (spec.name.empty() && winners.name != kernel_name_for(path_of(spec)))
      warnings_.push_back(
          fmt::format("the name of {} cannot serve in C, so its library is called {}; --name sets another",
                      path_of(spec), winners.name));
    described_ = nullptr;
    const JobPlan plan = given ? choose_given(spec, *given, winners) : choose_stored(spec, winners);
    order_for_a_fleet(winners.targets, warnings_);
    const LibraryOrder order{winners.name, mapped(winners.targets, &TargetWinners::schedules)};
    described_["name"] = winners.name;
    if (plan.spec.model) {
      const ModelReply made = node_.work_on_model({.purpose = ModelRequest::Purpose::library,
                                                   .model = *plan.spec.model,
                                                   .library = order,
                                                   .folder = folder_});
      reply_["written"] = made.files;
      described_["arguments"] = Json::parse(made.arguments);
      described_["sizes"] = Json::parse(made.sizes);
    } else {
      const BuildRequest build{
          .output = BuildRequest::Output::library, .source = spec.sources[0], .library = order};
      for (const auto& [name, bytes] : node_.executor().build(build).files) add_file(name, bytes);
      described_["arguments"] = arguments_of(plan.tasks[0].kernel);
      described_["sizes"] = sizes_of(plan.tasks[0].kernel);
    }
    add_file(winners.name + ".winners.jsonl", to_record_file(winners));
    reply_["kernels"].push_back(described_);
  }

  void add_file(const std::string& name, const std::string& bytes) {
    if (reply_["files"].contains(name)) throw input_error("two of these kernels would be exported as {}", name);
    reply_["files"][name] = Json::binary({bytes.begin(), bytes.end()});
  }

  Node& node_;
  std::string folder_;
  bool is_forced_;
  bool may_be_partial_;
  std::vector<std::string> targets_;
  std::vector<Winners> given_;
  std::vector<std::string> warnings_;
  Json described_;
  Json reply_{{"files", Json::object()}};
};

}  // namespace

void check_exportable(Node& node, const JobPlan& plan, const std::string& folder) {
  const JobSpec& spec = plan.spec;
  if (!spec.name.empty() && !spec.model && spec.sources.size() > 1)
    throw InputError("--name is for one kernel or model; export the others apart");
  const std::string name = export_name(spec.name, path_of(spec));
  if (!spec.model) return;
  if (!plan.tasks[0].target.processor.capabilities().runs_linux) {
    throw InputError(
        "a model cannot be exported for Hexagon, since its library needs Linux; 'hone show --as kernel' gives its "
        "kernels");
  }
  refuse_to_overwrite(node, *spec.model, name, folder);
}

Json export_libraries(Node& node, const Json& request) {
  return Exporter(node, request).run(request.at("spec").get<JobSpec>());
}

}  // namespace hone::actors
