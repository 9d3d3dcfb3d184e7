#pragma once

#include <filesystem>

#include "support/json.h"

namespace hone {

/// Writes the files of an `export` or `sample` reply, and gives their paths. Throws InputError.
std::vector<std::string> write_reply_files(const Json& reply, const std::filesystem::path& folder);

}  // namespace hone
