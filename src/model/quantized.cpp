#include "model/quantized.h"

#include "kernel/check/number.h"
#include "model/terms.h"

namespace hone::model {
namespace {

/// So many products of two differences of bytes still fit in an `i32`.
constexpr i64 most_exact_terms = INT32_MAX / (255 * 255);
/// With weights up to this size, two products with unsigned bytes fit in 16 bits. See `DotDetails`.
constexpr int largest_narrow_weight = 64;

Expr integer(i64 value) { return make_integer(Type::i32, value); }

/// The least and the greatest element of a constant of integers.
Interval range_of_elements(Graph& graph, int id) {
  const Bytes bytes = graph.bytes_of(id);
  Interval range{INT64_MAX, INT64_MIN};
  for (i64 at = 0, count = graph[id].elements(); at < count; ++at) {
    const i64 element = read_number(graph[id].type, bytes->data(), at).integer;
    range = {std::min(range.low, element), std::max(range.high, element)};
  }
  return range;
}

/// A factor of a product, which is 0 where its conditions fail.
struct Factor {
  Quantized number;
  std::vector<Condition> conditions;
};

std::optional<Factor> factor_in(const Expr& expr) {
  const bool is_padded = expr->kind == Node::Kind::guarded && is_zero(expr->args[1]);
  const std::optional<Quantized> number = quantized_in(is_padded ? expr->args[0] : expr);
  if (!number || !number->stored()) return std::nullopt;
  return Factor{*number, is_padded ? expr->conditions : std::vector<Condition>()};
}

bool has_indices(const Expr& expr) {
  bool found = false;
  for_each_index(expr, [&](const Index& index) { found = found || !index.is_constant(); });
  return found;
}

class ProductWriter {
 public:
  ProductWriter(Graph& graph, const Lengths& shape, const Lengths& extents)
      : graph_(graph), shape_(shape), extents_(extents) {}

  int write(const Expr& term) {
    const std::optional<Factor> left = factor_in(term->args[0]);
    const std::optional<Factor> right = factor_in(term->args[1]);
    if (left && right && can_factor(*left) && can_factor(*right) &&
        extent_of(elements_in(extents_)) <= most_exact_terms && (!left->number.scale || graph_.factors_scales))
      return in_integers(*left, *right);
    return anchor(as_float(left, term->args[0]) * as_float(right, term->args[1]));
  }

 private:
  int anchor(const Expr& term) {
    return graph_.reduce(
        Reducer::sum, shape_, extents_, [&](const Indices&, const Indices&) { return term; }, Value::Kind::anchor);
  }

  bool is_constant(const Expr& expr) const {
    return std::ranges::all_of(tensors_read(expr), [&](int id) { return graph_[id].is_constant; });
  }

  bool can_factor(const Factor& factor) const {
    for (int axis = count_of(shape_); axis < count_of(shape_) + count_of(extents_); ++axis) {
      if (uses_var(factor.number.zero, axis) || uses_var(factor.number.scale, axis)) return false;
    }
    return bytes_of(factor.number.stored()->type) == 1 &&
           (factor.conditions.empty() || !has_indices(factor.number.zero));
  }

  /// A product reads each activation many times, so one that it needs as a float is converted beforehand.
  Expr as_float(const std::optional<Factor>& factor, const Expr& whole) {
    if (!factor || !factor->number.scale || is_constant(whole) || has_indices(factor->number.scale) ||
        has_indices(factor->number.zero))
      return whole;
    const Expr codes = factor->number.stored();
    const int floats = graph_.define(graph_[codes->tensor].lengths(), [&](const Indices& at) {
      const Expr code = make_cast(Type::i32, make_load(codes->type, codes->tensor, at));
      return Quantized{code, factor->number.zero, factor->number.scale}.value();
    });
    return make_guarded(factor->conditions, make_load(whole->type, floats, codes->indices),
                        make_integer(whole->type, 0));
  }

  /// The codes, with the zero point as their padding.
  Expr padded_codes(const Factor& factor) {
    Expr codes = factor.number.stored();
    if (factor.conditions.empty()) return codes;
    if (const Expr zero = uniform_value(graph_, factor.number.zero))
      return make_guarded(factor.conditions, codes, make_cast(codes->type, zero));
    // Dot instructions need constant padding, so a zero point that comes with each call is stored around the codes.
    const Indices first = mapped(codes->indices, [](const Index& index) { return Index(index.bounds().low); });
    const auto moved = [&](Indices at, i64 sign) {
      for (size_t dim = 0; dim < at.size(); ++dim) at[dim].add(first[dim], sign);
      return at;
    };
    const Lengths source = graph_[codes->tensor].lengths();
    if (factor.conditions != inside(codes->indices, source))
      return make_guarded(factor.conditions, codes, make_cast(codes->type, factor.number.zero));
    const Indices read = moved(codes->indices, -1);
    const int padded = graph_.define(
        mapped(read, [](const Index& index) { return extreme_of(index, true) + 1; }), [&](const Indices& at) {
          const Indices from = moved(at, 1);
          return make_guarded(inside(from, source), make_load(codes->type, codes->tensor, from),
                              make_cast(codes->type, factor.number.zero));
        });
    return make_load(codes->type, padded, read);
  }

  /// A read of a new value, which has only the dimensions that `expr` depends on.
  Expr stored(Reducer reducer, const Expr& expr) {
    Lengths shape = shape_;
    for (int axis = 0; axis < count_of(shape); ++axis) {
      if (!uses_var(expr, axis)) shape[axis] = 1;
    }
    const int id = graph_.reduce(reducer, shape, reducer == Reducer::none ? Lengths() : extents_,
                                 [&](const Indices&, const Indices&) { return expr; });
    return make_load(expr->type, id, axes_of(shape));
  }

  Expr folded(const Expr& expr) { return is_constant(expr) ? stored(Reducer::none, expr) : expr; }

  /// A clamp that changes nothing tells the schedules what the weights' values prove.
  Expr with_known_range(const Expr& centred, const Expr& codes, i64 centre) {
    if (graph_.is_for_gpu || codes->kind != Node::Kind::load || !is_constant(codes)) return centred;
    const auto [low, high] = range_of_elements(graph_, codes->tensor);
    if (std::max(centre - low, high - centre) > largest_narrow_weight) return centred;
    return clamped(centred, -largest_narrow_weight, largest_narrow_weight);
  }

  /// With a = a' - p and b = b' - q, the sum of a * b is that of a' * b', less p times that of b, and less q times
  /// that of a'. So the inner loop has constant offsets alone, and one term is known ahead of time.
  int in_integers(const Factor& left, const Factor& right) {
    std::array<Expr, 2> centred;
    std::array<Expr, 2> rest;
    for (int side = 0; const Factor* factor : {&left, &right}) {
      const Expr codes = padded_codes(*factor);
      const Expr& zero = factor->number.zero;
      const bool is_literal = zero->kind == Node::Kind::constant;
      // Most dot instructions want signed weights.
      const i64 centre = is_literal                             ? zero->integer
                         : side == 1 && codes->type == Type::u8 ? -lowest_of(Type::i8)
                                                                : 0;
      const auto less_centre = [&](const Expr& x) { return centre == 0 ? x : x - integer(centre); };
      centred[side] = with_known_range(less_centre(make_cast(Type::i32, codes)), codes, centre);
      rest[side++] = is_literal ? nullptr : less_centre(zero);
    }
    Expr sum = make_load(Type::i32, anchor(centred[0] * centred[1]), axes_of(shape_));
    if (rest[0]) sum = sum - folded(rest[0] * stored(Reducer::sum, rest[1] ? centred[1] - rest[1] : centred[1]));
    if (rest[1]) sum = sum - rest[1] * stored(Reducer::sum, centred[0]);
    if (const Expr& scale = left.number.scale)
      sum = make_cast(scale->type, sum) * folded(scale * right.number.scale);
    return sum->kind == Node::Kind::load ? sum->tensor : graph_.define(shape_, [&](const Indices&) { return sum; });
  }

  Graph& graph_;
  const Lengths& shape_;
  const Lengths& extents_;
};

}  // namespace

Expr Quantized::value() const { return scale ? make_cast(scale->type, code - zero) * scale : code - zero; }

Expr Quantized::stored() const {
  const bool is_read = code->kind == Node::Kind::cast && code->args[0]->kind == Node::Kind::load;
  return is_read && bytes_of(code->args[0]->type) < bytes_of(Type::i32) ? code->args[0] : nullptr;
}

// No other operator gives a difference with a computed first operand under a cast, since each has its own value.
std::optional<Quantized> quantized_in(const Expr& expr) {
  const bool is_scaled = expr->op == Op::mul && is_float(expr->type) && expr->args[0]->kind == Node::Kind::cast;
  const Expr& difference = is_scaled ? expr->args[0]->args[0] : expr;
  if (difference->op != Op::sub || difference->type != Type::i32 || !computes(*difference->args[0]))
    return std::nullopt;
  const Quantized number{difference->args[0], difference->args[1], is_scaled ? expr->args[1] : nullptr};
  return is_scaled || number.stored() ? std::optional(number) : std::nullopt;
}

std::optional<Quantized> quantized_in(const Value& value) {
  const auto is_conditional = [](const Node& node) {
    return node.kind == Node::Kind::gather || node.kind == Node::Kind::guarded;
  };
  if (!value.body || value.reducer != Reducer::none) return std::nullopt;
  const std::optional<Quantized> number = quantized_in(value.body);
  return number && !any_node(value.body, is_conditional) ? number : std::nullopt;
}

Expr read_as_weight(Graph& graph, int id, const Indices& at) {
  const bool is_literal = graph[id].is_constant && graph[id].elements() == 1;
  return is_literal ? make_load(graph[id].type, id, Indices(graph[id].rank())) : graph.read(id, at);
}

Expr uniform_value(Graph& graph, const Expr& read) {
  if (read->kind == Node::Kind::constant) return read;
  if (read->kind == Node::Kind::cast) {
    const Expr value = uniform_value(graph, read->args[0]);
    return value ? make_cast(read->type, value) : nullptr;
  }
  if (read->kind != Node::Kind::load || !graph[read->tensor].is_constant) return nullptr;
  const Bytes bytes = graph.bytes_of(read->tensor);
  const auto size = static_cast<size_t>(bytes_of(read->type));
  if (bytes->compare(size, std::string::npos, *bytes, 0, bytes->size() - size) != 0) return nullptr;
  const Number first = read_number(read->type, bytes->data(), 0);
  return is_float(read->type) ? make_real(read->type, first.real) : make_integer(read->type, first.integer);
}

int sum_of_products(Graph& graph, const Lengths& shape, const Lengths& extents, const Graph::ReducedTerm& term) {
  return ProductWriter(graph, shape, extents).write(term(axes_of(shape), axes_of(extents, count_of(shape))));
}

}  // namespace hone::model
