#pragma once

#include <string>

#include "kernel/ir/kernel.h"
#include "target/target.h"

namespace hone {

[[noreturn]] void refuse_name(const std::string& name);
/// Throws InputError if the kernel's name is one that C programs, or the library itself, need for something else.
void check_exportable(const Kernel& kernel, const Target& target);

void check_model_exportable(const std::string& name, const Target& target);

std::string c_header(const Kernel& kernel, const Target& target);
/// `ports` has the model's name, and its inputs and outputs as tensors.
std::string model_c_header(const Kernel& ports, const Target& target);

}  // namespace hone
