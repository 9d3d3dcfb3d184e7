#pragma once

#include "backend/cpu/builder.h"
#include "schedule/loop_tree.h"
#include "target/target.h"

namespace hone::codegen {

using WordPair = std::array<Value*, 2>;

/// Adds the dots of some pairs of words to `sum`, which may be null. All are of the kind that `dot` is.
Value* emit_dots(Builder& b, const Target& target, const Node& dot, Value* sum, std::vector<WordPair> pairs);

/// Packs narrow values into a 32-bit word for each lane. `parts` are the values of the node's arguments.
Value* emit_word(Builder& b, const Node& word_node, llvm::ArrayRef<Value*> parts);
/// Likewise, where each lane's parts follow each other in one vector.
Value* emit_word_of_run(Builder& b, const Node& word_node, Value* run);

/// The instruction set extensions of the target that a schedule's code needs.
std::vector<std::string> extensions_used(const LoopTree& tree, const Target& target);

}  // namespace hone::codegen
