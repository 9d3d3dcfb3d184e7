#pragma once

#include "model/onnx/formulas.h"

namespace hone::model {

/// The first three are of [batch, heads, positions, width].
struct Attention {
  int queries;
  int keys;
  int values;
  double scale = 0;  ///< 0 stands for the usual one.
  double cap = 0;
  /// Gives the score at [batch, head, query, key] its bias and its masks.
  std::function<Expr(const Expr& score, const Indices& at)> masked = {};
  bool may_have_empty_rows = false;  ///< Those give zeros.
};

/// The result, and then the scores as they are scaled, capped, masked and normalised.
Results attend(Graph& graph, const Attention& given);
/// From [batch, positions, heads * width]. One of rank 4 is in heads already.
int in_heads(Graph& graph, int id, i64 heads);
int heads_joined(Graph& graph, int id);
/// Some positions along the last dimension.
int columns_of(Graph& graph, int id, i64 first, i64 count);

}  // namespace hone::model
