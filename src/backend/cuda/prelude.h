#pragma once

#include <string>

namespace hone::cuda {

/// The types and helpers that generated code uses. It needs no header.
std::string prelude_for(const std::string& code);

}  // namespace hone::cuda
