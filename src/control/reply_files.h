#pragma once

#include <filesystem>

#include "support/json.h"

namespace hone {

/// Both throw InputError.
void make_output_folder(const std::filesystem::path& folder);
/// Writes the files of an `export` or `sample` reply, and gives their paths.
std::vector<std::string> write_reply_files(const Json& reply, const std::filesystem::path& folder);

}  // namespace hone
