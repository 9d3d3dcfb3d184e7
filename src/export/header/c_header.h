#pragma once

#include "export/header/interface.h"

namespace hone {

/// The library holds code for each of `targets`.
std::string c_header(const Interface& interface, const std::vector<Target>& targets);

/// The identity of the export whose header this is. It is empty for any other text, and for a header of a release
/// that wrote none.
std::string identity_in(const std::string& header, const std::string& name);

/// NAMEConfig.cmake.
std::string cmake_package(const Interface& interface, const Processor& processor);

}  // namespace hone
