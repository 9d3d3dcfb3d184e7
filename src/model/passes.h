#pragma once

#include "model/graph.h"

/// The passes over a whole graph, in the order in which they run. They may add only constants to it.
namespace hone::model {

/// Drops every dimension and axis of one element, so that equal work comes to look equal.
void drop_unit_axes(Graph& graph);
/// Puts an elementwise stage into its only reader, if that computes no element twice.
void fuse_elementwise(Graph& graph);
/// An elementwise stage or reduction takes its largest operand's layout, and an anchor the one that suits its
/// reader. So a chain of convolutions stays channels-last, and a transpose between two GEMMs costs no copy.
void choose_layouts(Graph& graph);
/// Stores constants in the order in which they are read. A GEMM's weights become [..., K, N].
void arrange_constants(Graph& graph);

/// Groups of stages that become one kernel each, in an order in which they can run. The last of a group is its
/// output.
std::vector<std::vector<int>> partition(const Graph& graph, bool fuse);

}  // namespace hone::model
