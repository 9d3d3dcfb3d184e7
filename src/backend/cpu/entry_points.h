#pragma once

#include "backend/cpu/builder.h"
#include "schedule/loop_tree.h"
#include "target/target.h"

namespace hone::codegen {

/// Their signatures stand in `version.h`.
struct EntryPoints {
  llvm::Function* prepare;
  llvm::Function* run;
};

EntryPoints emit_entry_points(Builder& b, const LoopTree& tree, const Target& target);

}  // namespace hone::codegen
