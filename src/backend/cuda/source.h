#pragma once

#include <span>

#include "backend/cuda/writer.h"

namespace hone::cuda {

/// A kernel for each launch, as CUDA C++ that includes no header.
std::string source_of(const LoopTree& tree);
/// Of several at once. The names of each one's kernels end in its `suffix_of`.
std::string source_of(std::span<const LoopTree> trees);
inline std::string suffix_of(size_t tree) { return tree == 0 ? "" : "_of" + std::to_string(tree); }
std::string kernel_name(const LoopTree& tree, const Launch& launch);

/// These write the body of a launch's kernel.
void write_body(Writer& writer, const Launch& launch, const TeamWork& work);
void write_body(Writer& writer, const Launch& launch, const TiledGemm& work);
void write_body(Writer& writer, const Launch& launch, const TiledAttention& work);

}  // namespace hone::cuda
