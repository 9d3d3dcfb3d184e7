#pragma once

#include "target/target.h"

namespace hone {

/// The bytes of libNAME.a and libNAME.so, from object files. Neither takes anything from this machine's own
/// libraries, so they are the same wherever they are made.
std::string static_library(const std::string& name, const std::vector<std::string>& objects);
std::string shared_library(const std::string& name, const std::vector<std::string>& objects,
                           const Processor& processor);

std::string static_program(const std::vector<std::string>& objects);

/// A program that has been installed with Hone, or else one on the PATH. `names` are its spellings, and `package`
/// is the one to install if there is none. Throws std::runtime_error.
std::string find_tool(std::initializer_list<const char*> names, const std::string& package);

}  // namespace hone
