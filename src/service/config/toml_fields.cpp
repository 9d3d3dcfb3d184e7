#include "service/config/toml_fields.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "support/arithmetic.h"
#include "support/errors.h"
#include "support/files.h"

namespace hone::toml_fields {

std::string text_of(const toml::node& node) {
  if (!node.is_string()) throw InputError("expected text in quotes");
  return node.as_string()->get();
}

Reader integer(int& field, int least, int most) {
  return [=, &field](const toml::node& node) {
    const std::optional<i64> value = node.value_exact<i64>();
    if (!value || *value < least || *value > most)
      throw input_error("expected an integer from {} to {}", least, most);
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
    if (std::ranges::count(known, field) == 0) throw input_error("expected one of {}", fmt::join(known, ", "));
  };
}

void read_sections(const std::filesystem::path& path, const std::map<std::string, Reader>& readers) {
  constexpr size_t most_bytes = 16 << 10;
  const auto fail = [&](const toml::source_region& place, std::string_view message) {
    throw input_error("{}:{}:{}: {}", path.string(), place.begin.line, place.begin.column, message);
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
    for (const auto& [section, node] : toml::parse(read_file(path, most_bytes))) {
      if (!node.is_table()) fail(section.source(), fmt::format("'{:.80}' is no [section]", section.str()));
      for (const auto& [key, value] : *node.as_table())
        read(fmt::format("{}.{}", section.str(), key.str()), key, value);
    }
  } catch (const toml::parse_error& error) {
    fail(error.source(), error.description());
  }
}

}  // namespace hone::toml_fields
