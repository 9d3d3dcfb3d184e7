#pragma once

#include <string>
#include <vector>

namespace hone {

/// The bytes of libNAME.a and libNAME.so, from one object file. The shared one is linked by the system's `cc`.
std::string static_library(const std::string& name, const std::string& object);
std::string shared_library(const std::string& name, const std::string& object);
/// An object file, from the same `cc`.
std::string compile_c(const std::string& source, std::vector<std::string> options = {"-O2"});

}  // namespace hone
