#pragma once

#include <string>

namespace hone::test {

/// The functions of an LLVM module, with the instructions of each block in the order in which they are first
/// needed.
///
/// C++ leaves open the order in which a call's arguments are evaluated, so the order in which an emitter's
/// independent instructions appear depends on the compiler that built Hone. This form does not.
std::string canonical_ir(const std::string& module_text);

}  // namespace hone::test
