#pragma once

#include "cuda/writer.h"

namespace hone::cuda {

/// A kernel for each launch, as CUDA C++ that includes no header.
std::string source_of(const LoopTree& tree);
std::string kernel_name(const LoopTree& tree, const Launch& launch);

void write_teams(Writer& writer, const Launch& launch);
void write_product(Writer& writer, const Launch& launch);

}  // namespace hone::cuda
