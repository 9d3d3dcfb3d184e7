#include "service/plugin/plugins.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "hone/error.h"
#include "service/plugin/documents.h"
#include "support/files.h"

namespace hone {
namespace {

constexpr std::array<std::string_view, 10> kind_names{
    "mutator",       "schedule rule",   "postprocessor",    "feature extractor", "cost model",
    "search policy", "search callback", "measure callback", "builder",           "runner"};
constexpr double grace_seconds = 1.5;
constexpr double stall_seconds = 2;
constexpr size_t longest_name = 100;

/// The first argument takes the place of the working folder on Python's path.
constexpr const char* python_program =
    "import sys; sys.path[0] = sys.argv.pop(); from hone.host import main; main()";

Lane lane_of(Plugin::Kind kind) {
  return kind == Plugin::Kind::builder ? Lane::build : kind == Plugin::Kind::runner ? Lane::run : Lane::search;
}

std::string title_of(const Plugin& plugin) {
  return fmt::format("the {} '{}'", kind_names[static_cast<size_t>(plugin.kind)], plugin.name);
}

Plugin read_plugin(const Json& found) {
  const auto* kind = std::ranges::find(kind_names, found.at("kind").get<std::string>());
  if (kind == kind_names.end()) throw PluginError("a plug-in is of an unknown kind");
  Plugin plugin{static_cast<Plugin::Kind>(kind - kind_names.begin()), found.at("name")};
  if (plugin.name.empty() || plugin.name.size() > longest_name)
    throw PluginError(fmt::format("the name of a {} has 1 to {} bytes", *kind, longest_name));
  plugin.local = found.value("local", false);
  if (plugin.kind != Plugin::Kind::mutator) return plugin;
  const Json& probability = found.at("probability");
  if (!probability.is_number() || probability <= 0 || probability > 1)
    throw PluginError(fmt::format("the probability of {} must be above 0, and at most 1", title_of(plugin)));
  plugin.probability = probability;
  return plugin;
}

}  // namespace

std::function<std::string()> Plugins::time_limit(double seconds) {
  return [this, seconds, start = age_.seconds()]() -> std::string {
    if (age_.seconds() > start + stall_seconds) stalling_until_ = age_.seconds() + 0.3;
    if (age_.seconds() > give_up_at_) return "was stopped with its job";
    if (age_.seconds() <= start + seconds) return "";
    return fmt::format("gave no answer in {:g} s; --plugin-timeout allows more", seconds);
  };
}

void Plugins::start_host(const std::vector<std::string>& command, const Json& files, const Json& objects) {
  const PluginSpec& spec = plan_.spec.plugins;
  // Idle BLAS threads spin, which would disturb timing.
  std::map<std::string, std::string> variables = spec.environment;
  variables.try_emplace("OPENBLAS_NUM_THREADS", "1");
  const auto environment = mapped(variables, [](const auto& each) { return each.first + "=" + each.second; });
  Json tasks = Json::array();
  for (int task = 0; task < count_of(plan_.tasks); ++task)
    tasks.push_back(document_of(plan_.tasks[task], plan_.spec.sources[task]));

  PluginHost& host = hosts_.emplace_back(command, environment);
  const Json request{
      {"files", files}, {"objects", objects}, {"folder", spec.folder}, {"params", spec.params}, {"tasks", tasks}};
  const std::string who = files.empty()
                              ? "loading the plug-ins"
                              : fmt::format("loading {}", fmt::join(files.get<std::vector<std::string>>(), ", "));
  const Link::Handler too_early = [](const std::string&, Link::Message&) -> Link::Message {
    throw std::logic_error("a task cannot be asked anything while plug-ins load");
  };
  // Imports can be slow, however quick the calls are meant to be.
  const double seconds = std::max(spec.timeout_seconds, PluginSpec().timeout_seconds);
  const Json found = host.call(Lane::search, who, "load", {request}, too_early, time_limit(seconds)).body;
  for (int number = 0; const Json& each : found) {
    Plugin& plugin = plugins_.emplace_back(read_plugin(each));
    plugin.host = &host;
    plugin.number = number++;
  }
}

void Plugins::load() {
  const PluginSpec& spec = plan_.spec.plugins;
  Json scripts = Json::array();
  Json libraries = Json::array();
  for (const std::string& file : spec.files) (file.ends_with(".py") ? scripts : libraries).push_back(file);
  if (!scripts.empty() || !spec.objects.empty()) {
    // env looks the interpreter up on the client's PATH, which the daemon's need not resemble.
    start_host({"/usr/bin/env", spec.python, "-Buc", python_program, programs_ / HONE_PYTHON_FROM_PROGRAMS},
               scripts, spec.objects);
  }
  if (!libraries.empty()) start_host({programs_ / "hone-plugin-host"}, libraries, Json::array());

  using enum Plugin::Kind;
  for (const Plugin::Kind kind : {feature_extractor, cost_model, search_policy, builder, runner}) {
    if (std::ranges::count(plugins_, kind, &Plugin::kind) > 1)
      throw PluginError(fmt::format("a job has one {} at most", kind_names[static_cast<size_t>(kind)]));
  }
  const std::scoped_lock lock(counting_);
  for (const Plugin& plugin : plugins_) {
    if (std::ranges::count(calls_, plugin.name, &PluginStatus::name) == 0) calls_.push_back({plugin.name});
  }
}

std::vector<const Plugin*> Plugins::of_kind(Plugin::Kind kind) {
  const std::scoped_lock lock(loading_);
  try {
    if (!std::exchange(loaded_, true)) load();
  } catch (const std::exception& error) {
    fault_ = error.what();
    if (fault_.ends_with("exited with status 127"))
      fault_ += fmt::format("; is there a {}?", plan_.spec.plugins.python);
  }
  if (!fault_.empty()) throw PluginError(fault_);
  std::vector<const Plugin*> found;
  for (const Plugin& plugin : plugins_) {
    if (plugin.kind == kind) found.push_back(&plugin);
  }
  return found;
}

const Plugin* Plugins::the(Plugin::Kind kind) {
  const std::vector<const Plugin*> found = of_kind(kind);
  return found.empty() ? nullptr : found[0];
}

void Plugins::call(const Plugin& plugin, int task, const std::string& method, Link::Message arguments, int items,
                   const Link::Handler& services, const std::function<void(Link::Message&)>& read) {
  {
    const std::scoped_lock lock(counting_);
    std::ranges::find(calls_, plugin.name, &PluginStatus::name)->calls += items;
  }
  const Lane lane = lane_of(plugin.kind);
  arguments.body["plugin"] = plugin.number;
  arguments.body["task"] = task;
  const double seconds = plan_.spec.plugins.timeout_seconds * (lane == Lane::search ? 1 : items);
  Link::Message answer =
      plugin.host->call(lane, title_of(plugin), method, arguments, services, time_limit(seconds));
  try {
    read(answer);
  } catch (const PluginError&) {
    throw;
  } catch (const std::exception& error) {
    throw PluginError(fmt::format("{} gave a bad answer: {}", title_of(plugin), error.what()));
  }
}

void Plugins::abandon() {
  if (!is_abandoned()) give_up_at_ = age_.seconds() + grace_seconds;
}

std::vector<PluginStatus> Plugins::calls() {
  const std::scoped_lock lock(counting_);
  return calls_;
}

BuildResult Plugins::build(const BuildRequest& request) {
  const std::scoped_lock lock(building_);
  return builder_.build(request, [&] { return age_.seconds() > give_up_at_; });
}

void examine_plugins(JobPlan& plan, const std::filesystem::path& programs) try {
  JobSpec& spec = plan.spec;
  spec.builder.clear();
  spec.runner.clear();
  if (spec.plugins.empty()) return;
  Plugins plugins(plan, programs);
  if (spec.estimated && (plugins.the(Plugin::Kind::runner) || plugins.the(Plugin::Kind::builder)))
    throw InputError("times can only be estimated with Hone's own builder and runner");
  if (const Plugin* runner = plugins.the(Plugin::Kind::runner)) {
    spec.runner = runner->name;
    plan.move_to({plan.tasks[0].target.processor, plan.tasks[0].target.hardware}, spec.threads);
  }
  if (const Plugin* builder = plugins.the(Plugin::Kind::builder)) {
    // Any of its code and settings may affect what it builds, so its version is a hash of them all.
    std::string all = to_text(Json{spec.plugins.objects, spec.plugins.params});
    for (const std::string& file : spec.plugins.files) all += read_file(file);
    spec.builder = fmt::format("{} {:016x}", builder->name, XXH3_64bits(all.data(), all.size()));
  }
} catch (const PluginError& error) {
  throw InputError(error.what());
}

}  // namespace hone
