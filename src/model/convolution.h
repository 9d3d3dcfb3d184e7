#pragma once

#include "model/graph.h"

/// Windows that slide over tensors with their channels last.
namespace hone::model {

struct Window {
  Shape size;
  Shape strides;
  Shape dilations;
  Lengths before;  ///< Padding.
  Lengths after;
  Lengths places;  ///< The extents of the result.

  /// Where in the input the tap `over` of the result's element `at` is, but for the channel.
  Indices input_at(const Indices& at, const Indices& over) const;
};

int channels_last(Graph& graph, int id);
int channels_first(Graph& graph, int id);

/// The filter is [outputs, channels of a group, window...]. A CPU with vectors of `lanes` gets Winograd's
/// algorithm where that should be faster. With no lanes, it is always the plain sum.
int convolve(Graph& graph, int image, int filter, const Window& window, i64 groups, int lanes);

}  // namespace hone::model
