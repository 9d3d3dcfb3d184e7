#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace hone {

/// Throws InputError, also for a file of more than `limit` bytes.
std::string read_file(const std::filesystem::path& path, size_t limit = SIZE_MAX);

/// Replaces the file in one step, so that a failure loses nothing and a library in use is not disturbed.
/// Throws InputError.
void write_file(const std::filesystem::path& path, std::string_view bytes);
/// Likewise, but no one other than its owner can ever read it. Only for a program with one thread.
void write_secret_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws InputError if it cannot be made, or written to.
void make_output_folder(const std::filesystem::path& folder);

}  // namespace hone
