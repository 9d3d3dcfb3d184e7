#pragma once

#include "model/graph.h"

/// The work on a whole graph, in this order. Nothing may be defined in it meanwhile but constants.
namespace hone::model {

/// Drops every dimension and axis of one element, so that equal work comes to look equal.
void drop_unit_axes(Graph& graph);
/// Puts an elementwise stage into its only reader, if that computes no element twice.
void fuse_elementwise(Graph& graph);
/// Gives each stage the layout of what it reads, and each product the one that its reader wants. So a chain of
/// convolutions keeps its channels last, and a transpose between two products is only a way of storing.
void choose_layouts(Graph& graph);
/// Stores constants in the order in which they are read: a product's with its reduced axes before its last.
void arrange_constants(Graph& graph);

/// Groups of stages that become one kernel each, in an order in which they can run. The last of a group is its
/// output.
std::vector<std::vector<int>> partition(const Graph& graph, bool fuse);

}  // namespace hone::model
