#include <dlfcn.h>
#include <fcntl.h>

#include <filesystem>
#include <thread>

#include "service/plugin/host.h"
#include "support/errors.h"
#include "tools/plugin_host/methods.h"

namespace hone::plugin {
namespace {

/// Each kind with its name in the protocol, and the lane that it is called on.
std::pair<const char*, Lane> kind_of(const Plugin* plugin) {
  if (dynamic_cast<const Builder*>(plugin)) return {"builder", Lane::build};
  if (dynamic_cast<const Runner*>(plugin)) return {"runner", Lane::run};
  if (dynamic_cast<const Mutator*>(plugin)) return {"mutator", Lane::search};
  if (dynamic_cast<const ScheduleRule*>(plugin)) return {"schedule rule", Lane::search};
  if (dynamic_cast<const Postprocessor*>(plugin)) return {"postprocessor", Lane::search};
  if (dynamic_cast<const FeatureExtractor*>(plugin)) return {"feature extractor", Lane::search};
  if (dynamic_cast<const CostModel*>(plugin)) return {"cost model", Lane::search};
  if (dynamic_cast<const SearchPolicy*>(plugin)) return {"search policy", Lane::search};
  if (dynamic_cast<const SearchCallback*>(plugin)) return {"search callback", Lane::search};
  return {dynamic_cast<const MeasureCallback*>(plugin) ? "measure callback" : "", Lane::search};
}

class LibraryHost {
 public:
  /// It ends with the process.
  void serve() {
    for (int lane = 0; lane < lane_count; ++lane) {
      check_call(fcntl(first_lane_descriptor + lane, F_SETFD, FD_CLOEXEC),
                 "find the daemon, which starts this program");
      Line& line = lines_[lane];
      line.link = Link(Descriptor(first_lane_descriptor + lane));
      line.handler = std::bind_front(&LibraryHost::answer, this, std::ref(line));
    }
    std::vector<std::jthread> threads;
    threads.reserve(lines_.size());
    for (Line& line : lines_) threads.emplace_back([&line] { line.link.serve(line.handler); });
  }

 private:
  struct Copy {
    std::unique_ptr<RemoteTask> task;
    std::unique_ptr<Plugin> plugin;
  };

  static void add_library(const std::string& path, Registry& registry) {
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (!library) throw std::runtime_error(dlerror());
    const size_t before = registry.cloners.size();
    if (void* entry = dlsym(library, "hone_plugins_1")) reinterpret_cast<void (*)(Registry&)>(entry)(registry);
    if (registry.cloners.size() == before)
      throw std::runtime_error(path + " has no plug-in; add one in HONE_PLUGINS, from <hone/plugin.h>");
  }

  Json load(const Json& request) {
    std::filesystem::current_path(request["folder"].get<std::string>());
    Registry registry;
    for (const Json& path : request["files"]) add_library(path, registry);
    Json found = Json::array();
    for (const Registry::Cloner& clone : registry.cloners) {
      std::vector<Copy>& copies = copies_.emplace_back();
      for (const Json& task : request["tasks"]) {
        Copy& copy = copies.emplace_back(Copy{nullptr, clone()});
        Line& line = lines_[static_cast<size_t>(kind_of(copy.plugin.get()).second)];
        copy.task = std::make_unique<RemoteTask>(line, task, request["params"]);
        copy.plugin->initialize(*copy.task);
      }
      const Plugin* first = copies[0].plugin.get();
      Json& entry = found.emplace_back(Json{{"kind", kind_of(first).first}, {"name", first->name()}});
      if (const auto* mutator = dynamic_cast<const Mutator*>(first)) entry["probability"] = mutator->probability();
      if (const auto* runner = dynamic_cast<const Runner*>(first)) entry["local"] = runner->local();
    }
    return found;
  }

  Link::Message answer(Line& line, const std::string& method, const Link::Message& request) {
    if (method == "load") return {load(request.body)};
    Copy& copy = copies_.at(request.body["plugin"]).at(request.body["task"]);
    const auto count_call = [&](int change) {
      const std::scoped_lock lock(line.mutex);
      line.open_calls += change;
    };
    count_call(1);
    try {
      Link::Message reply = invoke(*copy.plugin, *copy.task, method, request);
      count_call(-1);
      return reply;
    } catch (const std::exception& error) {
      count_call(-1);
      throw runtime_failure("the {} '{}' failed: {}", kind_of(copy.plugin.get()).first, copy.plugin->name(),
                            error.what());
    }
  }

  std::array<Line, lane_count> lines_;
  std::vector<std::vector<Copy>> copies_;  ///< By plug-in, and then by task.
};

}  // namespace
}  // namespace hone::plugin

int main() try { hone::plugin::LibraryHost().serve(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
