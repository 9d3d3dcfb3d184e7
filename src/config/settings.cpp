#include "config/settings.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <functional>
#include <map>

#include "hone/error.h"
#include "support/files.h"
#include "target/machine.h"

namespace hone {
namespace {

constexpr size_t most_settings_bytes = 16 << 10;

/// Stores a value, or throws InputError.
using Reader = std::function<void(const toml::node&)>;

std::string text_of(const toml::node& node) {
  if (!node.is_string()) throw InputError("expected text in quotes");
  return node.as_string()->get();
}

Reader integer(int& field, int least, int most) {
  return [=, &field](const toml::node& node) {
    const std::optional<i64> value = node.value_exact<i64>();
    if (!value || *value < least || *value > most)
      throw InputError(fmt::format("expected an integer from {} to {}", least, most));
    field = static_cast<int>(*value);
  };
}

Reader flag(bool& field) {
  return [&field](const toml::node& node) {
    if (!node.is_boolean()) throw InputError("expected true or false");
    field = node.as_boolean()->get();
  };
}

Reader one_of(std::string& field, std::vector<std::string> known) {
  return [&field, known = std::move(known)](const toml::node& node) {
    field = text_of(node);
    if (std::ranges::count(known, field) == 0)
      throw InputError(fmt::format("expected one of {}", fmt::join(known, ", ")));
  };
}

Reader address(std::optional<Address>& field) {
  return [&field](const toml::node& node) {
    if (const std::string text = text_of(node); !text.empty()) field = parse_address(text);
  };
}

Reader path_from(const std::filesystem::path& folder, std::string& field) {
  return [folder, &field](const toml::node& node) {
    if (const std::string text = text_of(node); !text.empty()) field = folder / text;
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
  const auto fail = [&](const toml::source_region& place, std::string_view message) {
    throw InputError(fmt::format("{}:{}:{}: {}", path.string(), place.begin.line, place.begin.column, message));
  };
  const auto read = [&](const std::string& name, const toml::key& key, const toml::node& value) {
    const auto reader = readers.find(name);
    if (reader == readers.end()) fail(key.source(), fmt::format("there is no setting '{:.80}'", name));
    try {
      reader->second(value);
    } catch (const InputError& error) {
      fail(value.source(), fmt::format("{}: {}", name, error.what()));
    }
  };
  try {
    for (const auto& [section, node] : toml::parse(read_file(path, most_settings_bytes))) {
      if (!node.is_table()) fail(section.source(), fmt::format("'{:.80}' is no [section]", section.str()));
      for (const auto& [key, value] : *node.as_table())
        read(fmt::format("{}.{}", section.str(), key.str()), key, value);
    }
  } catch (const toml::parse_error& error) {
    fail(error.source(), error.description());
  }
  return settings;
}

}  // namespace hone
