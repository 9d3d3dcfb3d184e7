#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <functional>
#include <map>

namespace hone::toml_fields {

/// Stores a value, or throws InputError.
using Reader = std::function<void(const toml::node&)>;

std::string text_of(const toml::node& node);
Reader integer(int& field, int least, int most);
Reader flag(bool& field);
Reader one_of(std::string& field, std::vector<std::string> known);

/// Reads a file whose values all stand in sections. `readers` go by names such as `jobs.running`. Throws
/// InputError, with the place of the first fault.
void read_sections(const std::filesystem::path& path, const std::map<std::string, Reader>& readers);

}  // namespace hone::toml_fields
