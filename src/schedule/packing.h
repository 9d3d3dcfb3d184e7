#pragma once

#include "schedule/loop_tree.h"

namespace hone {

/// Adds a buffer with a dimension for each of the variables, and gives the load that they index.
Expr add_dense_buffer(LoopTree& tree, std::string name, Type type, Storage storage, const std::vector<Var>& vars);

/// Adds a buffer that holds `operand` in the order in which `reader` goes through it inside its first `depth`
/// loops. Gives the nest that fills it; that nest's `result` is what the reader should load instead.
Nest make_pack_nest(LoopTree& tree, const Nest& reader, const Expr& operand, int depth, Storage storage);

/// Retiles and reorders such a nest for its own speed. Its `result` then no longer suits the reader.
void arrange_copy(const LoopTree& tree, Nest& nest);

/// Spreads requests for the next block of a packed operand over the steps that read the present one.
void add_prefetches(const LoopTree& tree, Nest& reader, const Node& packed);

}  // namespace hone
