#pragma once

#include <string_view>

namespace hone {

/// The contents of cpu.json.
std::string_view trained_model_text();

}  // namespace hone
