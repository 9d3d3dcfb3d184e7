// Models compute their shapes with ordinary operators on small tensors. Where those depend on run-time sizes, each
// element is kept as a formula, so that a later `Reshape` or `Slice` can read it as a length.

#include "kernel/check/number.h"
#include "model/graph.h"

namespace hone::model {
namespace {

/// A shape has few elements, and so does a list of pads.
constexpr double most_formulas = 4 * limits::rank;

/// Null if it reads something that is known only in a call.
Expr formula_of(Graph& graph, const Expr& expr) {
  std::vector<Expr> args;
  for (const Expr& arg : expr->args) {
    if (!args.emplace_back(formula_of(graph, arg))) return nullptr;
  }
  if (expr->kind == Node::Kind::index) return make_length(expr->indices[0]);
  if (expr->kind == Node::Kind::guarded) return make_guarded(expr->conditions, args[0], args[1]);
  if (!is_read(*expr)) return args.empty() ? expr : folded(*expr, std::move(args));

  const Value& source = graph[expr->tensor];
  if (static_cast<double>(source.elements()) > most_formulas || (!source.is_constant && source.formulas.empty()))
    return nullptr;
  Indices at;
  for (const Expr& subscript : subscripts_of(*expr)) {
    const std::optional<Index> place = length_in(formula_of(graph, subscript));
    if (!place || !place->is_constant()) return nullptr;
    at.emplace_back(std::clamp<i64>(place->constant(), 0, source.shape[at.size()] - 1));
  }
  return graph.elements_of(expr->tensor)[flatten(at, source.shape).constant()];
}

}  // namespace

std::vector<Expr> Graph::formulas_of(const Value& value) {
  const auto has_formulas = [&](int id) { return !values_[id].formulas.empty(); };
  if (value.points() > most_formulas || !are_fixed(mapped(value.axes, &Axis::length)) ||
      (!has_sizes(value.body) && std::ranges::none_of(tensors_read(value.body), has_formulas)))
    return {};
  const Shape extents = mapped(value.axes, &Axis::extent);
  const i64 terms = product_of(extents) / value.elements();
  const Node combiner{.kind = Node::Kind::operation, .op = combiner_of(value.reducer), .type = value.type};
  std::vector<Expr> formulas;
  for (i64 point = 0; point < product_of(extents); ++point) {
    Expr term = formula_of(*this, substitute(value.body, unflatten(point, extents)));
    if (!term) return {};
    if (point % terms == 0) {
      formulas.push_back(std::move(term));
    } else {
      formulas.back() = folded(combiner, {formulas.back(), term});
    }
  }
  return formulas;
}

int Graph::listed(Type type, const Shape& shape, const std::vector<Expr>& formulas) {
  if (std::ranges::all_of(formulas, [](const Expr& each) { return each->kind == Node::Kind::constant; })) {
    std::vector<char> bytes(formulas.size() * hone::bytes_of(type));
    for (size_t at = 0; at < formulas.size(); ++at)
      write_number(type, formulas[at]->real, formulas[at]->integer, bytes.data() + at * hone::bytes_of(type));
    return constant(type, shape, bytes);
  }
  Value value{{.role = Role::intermediate, .type = type, .shape = shape, .body = formulas[0]}};
  const Index position = flatten(axes_of(lengths_of(shape)), shape);
  for (int at = 1; at < count_of(formulas); ++at)
    value.body = make_guarded({{position - at, true}}, formulas[at], value.body);
  for (const i64 extent : shape) value.axes.push_back({"", extent});
  value.formulas = formulas;
  value.origins = {{size(), origin}};
  return add(std::move(value));
}

}  // namespace hone::model
