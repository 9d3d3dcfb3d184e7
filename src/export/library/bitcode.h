#pragma once

#include <string>

namespace hone {

/// One file of the runtime, compiled for one architecture, by a name such as "aarch64_cpu".
std::string_view runtime_bitcode(const std::string& part);

}  // namespace hone
