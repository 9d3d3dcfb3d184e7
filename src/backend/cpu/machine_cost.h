#pragma once

#include <map>

namespace llvm {
class Pass;
}

namespace hone::codegen {

/// Marks the function of an outermost nest, with its number.
constexpr const char* nest_attribute = "hone-nest";

/// A pass for finished machine code. For each marked function it gives the cycles of one run, with all data in the
/// first cache: what LLVM's model of the processor says of each block, times how often that runs.
llvm::Pass* make_machine_cost_pass(std::map<int, double>& cycles_by_nest);

}  // namespace hone::codegen
