#pragma once

#include <set>

#include "ir/kernel.h"
#include "lang/source.h"

namespace hone {

/// Throws InputError, whose message gives the file, line and column, and a caret.
/// Replacements for sizes that the file does not define are ignored; `defined_sizes` gains those it does.
Kernel parse_kernel(const Source& source, std::set<std::string>* defined_sizes = nullptr);

}  // namespace hone
