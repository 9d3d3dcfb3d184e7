#pragma once

#include "schedule/loop_tree.h"

namespace hone {

/// Adds a buffer with a dimension for each of a nest's variables, and gives the load that they index.
Expr add_dense_buffer(LoopTree& tree, std::string name, Type type, Storage storage, const Nest& nest,
                      const std::vector<Var>& vars);

/// Adds a buffer that holds `operand` in the order in which `reader` goes through it inside its first `depth`
/// loops. Gives the nest that fills it; that nest's `result` is what the reader should load instead.
Nest make_pack_nest(LoopTree& tree, const Nest& reader, const Expr& operand, int depth, Storage storage);

/// Changes the layout of a copy of a weight to one that does not depend on the reader's tiles, so that all regimes
/// can share it. The operand is cut into panels that are one vector wide, and a register tile reads a few of those
/// side by side:  W[k, n]  becomes  W.packed[n / 8, k, n % 8].  Gives words that say what the copy holds.
Words lay_out_in_panels(LoopTree& tree, Nest& copy, const Schedule& schedule, int tensor, const Expr& operand);

/// Retiles and reorders a copy nest. That renames the variables in its `result`, so rewrite the reader first.
void arrange_copy(const LoopTree& tree, Nest& nest);

/// Prefetches the next block of a packed operand, spread over the iterations that read the current one.
void add_prefetches(const LoopTree& tree, Nest& reader, const Node& packed);

/// Has each tile ask for what it reads of an input, some rows further on. A processor's own prefetcher does not
/// follow short pieces of long rows.
void add_row_prefetches(const LoopTree& tree, Nest& reader, int input);

}  // namespace hone
