#pragma once

#include <string>
#include <string_view>

namespace hone {

bool is_c_keyword(std::string_view name);

/// The stem of the path, as a C identifier.
std::string kernel_name_for(const std::string& path);

}  // namespace hone
