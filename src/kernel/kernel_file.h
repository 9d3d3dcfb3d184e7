#pragma once

#include <string>
#include <string_view>

namespace hone {

/// Whether its start is too thick with control characters to be any text.
bool is_binary(std::string_view bytes);
std::string binary_kernel_message(const std::string& path);

/// Throws InputError.
std::string read_kernel_file(const std::string& path);

}  // namespace hone
