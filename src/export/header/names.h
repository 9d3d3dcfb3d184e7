#pragma once

#include <string>

namespace hone {

/// The name of a library's functions and files: `wanted`, or if that is empty, one made from the file's name. It is
/// never one that C, C++ or their libraries use. Throws InputError if `wanted` cannot serve.
std::string export_name(const std::string& wanted, const std::string& path);

}  // namespace hone
