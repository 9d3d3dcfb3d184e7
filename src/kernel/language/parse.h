#pragma once

#include <set>

#include "hone/error.h"
#include "kernel/ir/kernel.h"
#include "kernel/source.h"

namespace hone {

/// Its message gives the file, line and column, and a caret.
class KernelError : public InputError {
 public:
  KernelError(const std::string& message, std::string bare) : InputError(message), cause(std::move(bare)) {}

  std::string cause;  ///< What is wrong, without the place.
};

/// Throws KernelError.
/// Replacements for sizes that the file does not define are ignored; `defined_sizes` gains those it does.
Kernel parse_kernel(const Source& source, std::set<std::string>* defined_sizes = nullptr);

}  // namespace hone
