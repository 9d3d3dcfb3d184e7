#pragma once

#include "kernel/ir/kernel.h"

namespace hone {

using ElementAt = std::function<Expr(const std::vector<Index>& at)>;
/// `over` holds the reduced axes.
using ReducedTerm = std::function<Expr(const std::vector<Index>& at, const std::vector<Index>& over)>;
/// Adds a tensor of a shape, reduced over further axes of some lengths, and gives a way to read it.
using AddTensor =
    std::function<ElementAt(Reducer, const Lengths& shape, const Lengths& reduced, const ReducedTerm&)>;

/// Reduces each prefix of the terms along one axis, as a cumulative sum does, in linear time.
///
/// The prefixes are reduced within short blocks, the blocks' totals are scanned in the same way, and each element
/// then takes in the total before its block. All of those are plain stages, with no order among their elements. So
/// they get vectors and threads on every back end, and a long sum's error grows only with its logarithm.
ElementAt scan(const AddTensor& add, Reducer reducer, const Lengths& shape, int axis, const ElementAt& term);

}  // namespace hone
