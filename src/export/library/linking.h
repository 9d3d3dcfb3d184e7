#pragma once

#include <string>
#include <vector>

namespace hone {

/// The bytes of libNAME.a and libNAME.so, from an object file. The shared one is linked by `cc`, from the PATH.
std::string static_library(const std::string& name, const std::string& object);
std::string shared_library(const std::string& name, const std::string& object);

/// These two link with lld, for any architecture. `empty_object` is one for the same, with nothing in it.
std::string cross_shared_library(const std::string& name, const std::string& object,
                                 const std::string& empty_object);
std::string static_program(const std::vector<std::string>& objects);

}  // namespace hone
