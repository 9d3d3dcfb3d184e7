#pragma once

#include "backend/cpu/builder.h"
#include "target/target.h"

namespace hone::codegen {

/// A private function that says whether the processor that runs it has the instruction set and the extensions.
llvm::Function* emit_processor_check(Builder& b, const Processor& processor,
                                     const std::vector<std::string>& extensions);

}  // namespace hone::codegen
