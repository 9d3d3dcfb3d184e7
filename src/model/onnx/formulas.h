#pragma once

#include "model/onnx/operation.h"

/// What several operators are made of.
namespace hone::model {

using Elements = const std::vector<Expr>&;
using Formula = std::function<Expr(const Expr&)>;

inline Expr unchanged(const Expr& x) { return x; }
inline Expr squared(const Expr& x) { return x * x; }
inline Expr both(const Expr& a, const Expr& b) { return make_op(Op::logical_and, {a, b}); }
inline Expr either(const Expr& a, const Expr& b) { return make_op(Op::logical_or, {a, b}); }

std::vector<int> axes_from(int first, int rank);
int apply_to(Graph& graph, int id, const Formula& formula);
/// The result keeps the reduced dimensions, with one element each, so that it broadcasts back.
int reduce_along(Graph& graph, Reducer reducer, const Lengths& shape, const std::vector<int>& axes,
                 const Graph::Element& term);
int reduce_along(Graph& graph, Reducer reducer, int id, const std::vector<int>& axes,
                 const Formula& term = unchanged);
/// exp(id - shift).
int shifted_powers(Graph& graph, int id, int shift);
/// Of the first or last element that is the extremum. A NaN always is.
int position_of_extreme(Graph& graph, Reducer extreme, int id, int axis, bool last = false);
int softmax_along(ImportState& state, int id, const std::vector<int>& axes);
int log_softmax_along(Graph& graph, int id, const std::vector<int>& axes);
/// An index that the model gives, where negative ones count from the end.
Expr position_in(const Index& length, const Expr& given);

/// As `numpy.matmul`.
int multiply(Graph& graph, int left, int right);
/// As `numpy.take`.
int gather_along(Graph& graph, int table, int indices, int axis);
int concatenate(Graph& graph, const std::vector<int>& parts, int axis);

}  // namespace hone::model
