#pragma once

#include "target/target.h"

namespace llvm {
class Target;
}

namespace hone {

/// `name` is an LLVM CPU name, or empty for this host's. So is `triple`. Throws InputError.
Processor describe_processor(const std::string& name, const std::string& triple = "");

/// The first call sets LLVM up.
const llvm::Target& backend_for(const std::string& triple);

}  // namespace hone
