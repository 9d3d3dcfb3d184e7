#pragma once

#include <optional>

#include "model/graph.h"

/// A quantised tensor holds small integers, its codes. Each stands for the number (code - zero point) * scale. That
/// formula is inlined wherever the numbers are read, so only the codes are ever stored.
namespace hone::model {

/// One element of such a tensor.
struct Quantized {
  Expr code;  ///< This and the zero point are `i32`.
  Expr zero;
  Expr scale;  ///< Null where the numbers are the integers themselves.

  Expr value() const;
  /// The code as it is stored, if it is read from a tensor of bytes or of 16-bit integers. Otherwise null.
  Expr stored() const;
};

/// The parts of an expression that `Quantized::value` has made.
std::optional<Quantized> quantized_in(const Expr& expr);
std::optional<Quantized> quantized_in(const Value& value);

/// A read that stays one even where `Graph::read` would give a literal. Layers that differ only in their scales are
/// then one task.
Expr read_as_weight(Graph& graph, int id, const Indices& at);
/// The value of a literal, or of a read of a constant whose elements are all equal. Otherwise null.
Expr uniform_value(Graph& graph, const Expr& read);

/// An anchor that sums `term`, which is a product. If both factors are quantised to bytes, it sums their codes
/// exactly, and applies the zero points and scales afterwards.
int sum_of_products(Graph& graph, const Lengths& shape, const Lengths& extents, const Graph::ReducedTerm& term);

}  // namespace hone::model
