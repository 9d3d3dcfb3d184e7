#include "service/config/settings.h"

#include "service/config/toml_fields.h"
#include "service/dispatch/offer.h"

namespace hone {
namespace {

using namespace toml_fields;

Reader address(std::optional<Address>& field) {
  return [&field](const toml::node& node) {
    if (const std::string text = toml_fields::text_of(node); !text.empty()) field = parse_address(text);
  };
}

Reader path_from(const std::filesystem::path& folder, std::string& field) {
  return [folder, &field](const toml::node& node) {
    if (const std::string text = toml_fields::text_of(node); !text.empty()) field = folder / text;
  };
}

}  // namespace

Settings read_settings(const std::filesystem::path& path) {
  Settings settings;
  const std::filesystem::path folder = absolute(path).parent_path();
  const std::map<std::string, Reader> readers{
      {"daemon.state", path_from(folder, settings.state)},
      {"daemon.programs", path_from(folder, settings.programs)},
      {"daemon.clients", integer(settings.clients, 1, 4096)},
      {"jobs.running", integer(settings.running_jobs, 1, 256)},
      {"jobs.queued", integer(settings.queued_jobs, 1, 100'000)},
      {"builders.count", integer(settings.builders, -1, most_builders)},
      {"device.enabled", flag(settings.device)},
      {"device.credits", integer(settings.credits, 1, most_credits)},
      {"cuda.enabled", flag(settings.cuda)},
      {"cuda.credits", integer(settings.gpu_credits, 0, most_credits)},
      {"cluster.listen", address(settings.listen)},
      {"cluster.join", path_from(folder, settings.join)},
      {"cluster.silence_seconds", integer(settings.silence_seconds, 2, 3600)},
      {"cluster.workers", integer(settings.workers, 1, 4096)},
      {"log.level", one_of(settings.log_level, {"debug", "info", "warning", "error"})},
      {"log.megabytes", integer(settings.log_megabytes, 1, 4096)},
      {"log.files", integer(settings.log_files, 1, 100)},
      {"metrics.listen", address(settings.metrics)}};
  read_sections(path, readers);
  return settings;
}

}  // namespace hone
