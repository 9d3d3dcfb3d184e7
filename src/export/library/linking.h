#pragma once

#include <string>
#include <vector>

namespace hone {

/// The bytes of libNAME.a and libNAME.so, from object files. The shared one is linked by a C compiler on the PATH.
std::string static_library(const std::string& name, const std::vector<std::string>& objects);
std::string shared_library(const std::string& name, const std::vector<std::string>& objects,
                           const std::string& cc = "cc");
/// An object file, from the same.
std::string compile_c(const std::string& source, std::vector<std::string> options = {"-O2"},
                      const std::string& cc = "cc");

/// These two link with lld, for any architecture. `empty_object` is one for the same, with nothing in it.
std::string cross_shared_library(const std::string& name, const std::string& object,
                                 const std::string& empty_object);
std::string static_program(const std::vector<std::string>& objects);

}  // namespace hone
