#include "model/graph.h"

#include <fmt/ranges.h>

#include "kernel/check/number.h"
#include "kernel/ir/print.h"
#include "kernel/source.h"
#include "model/constant_folder.h"
#include "model/quantized.h"
#include "model/terms.h"

namespace hone::model {
namespace {

/// Each reshape of a transpose can multiply the size of an index.
constexpr size_t largest_view_words = 400;
constexpr i64 kept_constant_bytes = 64 << 10;
constexpr i64 most_listed_elements = 1 << 20;

/// A view only moves, widens or pads the elements of one tensor, so inlining it costs nothing.
bool is_view(const Expr& body) {
  using enum Node::Kind;
  if (body->kind == cast) return is_half(body->args[0]->type) && body->type == Type::f32 && is_view(body->args[0]);
  if (body->kind == guarded) return body->args[1]->kind == constant && body->args[0]->kind == load;
  return body->kind == constant || body->kind == load;
}

/// The value of an index whose variables are given as `i64` expressions.
Expr value_of_index(const Index& index, const std::vector<Expr>& values) {
  const auto is_known = [&](VarId id) { return id < 0 || values[id]->kind == Node::Kind::index; };
  bool all_known = true;
  index.for_each_var([&](const Var& var) { all_known = all_known && is_known(var.id); });
  if (all_known) return make_index(index.substitute([&](const Var& var) { return values[var.id]->indices[0]; }));
  Expr sum = make_length(index.constant());
  for (const Index::Term& term : index.terms()) {
    Expr atom;
    switch (term.kind) {
      case Index::Term::Kind::variable: atom = term.id < 0 ? make_index(term.atom()) : values[term.id]; break;
      case Index::Term::Kind::quotient:
        atom = value_of_index(*term.dividend, values) / make_length(term.bound);
        break;
      case Index::Term::Kind::remainder:
        atom = applied(Op::mod, value_of_index(*term.dividend, values), make_length(term.bound));
        break;
      case Index::Term::Kind::product:
        for (const Index::Term& factor : term.dividend->terms())
          atom = atom ? atom * value_of_index(factor.atom(), values) : value_of_index(factor.atom(), values);
    }
    if (term.coefficient != 1) atom = atom * make_length(term.coefficient);
    sum = is_zero(sum) ? atom : sum + atom;
  }
  return sum;
}

/// Gathers what an elementwise value reads, so that the value itself need not be stored.
Expr gathered_through(const Graph& graph, const Value& value, std::vector<Expr> subscripts) {
  for (size_t dim = 0; Expr & subscript : subscripts) {
    const Index length = value.lengths()[dim++];
    if (subscript->kind != Node::Kind::index || !inside(subscript->indices, {length}).empty())
      subscript = clamped(subscript, 0, make_length(length - 1));
  }
  return rewrite(value.body, [&](const Expr& node) -> Expr {
    const auto values =
        mapped(node->indices, [&](const Index& index) { return value_of_index(index, subscripts); });
    if (node->kind == Node::Kind::load)
      return make_gather(node->type, node->tensor, graph[node->tensor].lengths(), values);
    return node->kind == Node::Kind::index ? values[0] : nullptr;
  });
}

}  // namespace

Graph::Graph() : constant_folder_(std::make_shared<ConstantFolder>()) {}

int Graph::add(Value value) {
  const auto is_absurd = [](i64 extent) { return extent < 0 || extent > limits::index_magnitude; };
  require(value.rank() <= limits::rank && std::ranges::none_of(value.shape, is_absurd) &&
              value.bytes() <= limits::tensor_bytes,
          "a tensor cannot have the shape [{}]; the limits are {} dimensions and {} GiB",
          fmt::join(part_of(value.shape, 0, 2 * limits::rank), ", "), limits::rank, limits::tensor_bytes >> 30);
  const auto may_vanish = [](const Index& length) {
    return !length.is_constant() && bounds_over_range(length).low < 1;
  };
  require(value.kind == Value::Kind::past ||
              std::ranges::none_of(joined(value.lengths(), mapped(value.axes, &Axis::length)), may_vanish),
          "a tensor of [{}] would be empty at some sizes; raise the low end of their range",
          text_of(value.lengths()));
  require(value.elements() > 0 || value.varying_lengths.empty(), "an empty tensor of [{}] cannot have a range",
          text_of(value.lengths()));
  if (value.elements() == 0)
    value = {{.type = value.type, .shape = value.shape}, Value::Kind::plain, true, std::make_shared<std::string>()};
  values_.push_back(std::move(value));
  return size() - 1;
}

int Graph::define(const Lengths& shape, const Element& element) {
  return reduce(Reducer::none, shape, {}, [&](const Indices& at, const Indices&) { return element(at); });
}

int Graph::reduce(Reducer reducer, const Lengths& shape, const Lengths& extents, const ReducedTerm& term,
                  Value::Kind kind) {
  Expr body = term(axes_of(shape), axes_of(extents, count_of(shape)));
  for (const int id : tensors_read(body))
    require(values_[id].kind != Value::Kind::past, "it does more with a past than append to it");
  if (!is_float(body->type)) reducer = ignoring_nan(reducer);
  if (contains(extents, 0)) return define(shape, [&](const Indices&) { return identity_of(reducer, body->type); });
  const Lengths all = joined(shape, extents);
  Words words{static_cast<i64>(reducer), count_of(shape), count_of(all)};
  for (const Index& length : all) length.append_to(words);
  append_to(words, body);
  if (const auto known = defined_.find(words); known != defined_.end()) return known->second;

  Value value{{.role = Role::intermediate, .type = body->type, .reducer = reducer, .body = body}, kind};
  value.set_lengths(shape);
  for (const Index& length : all)
    value.axes.push_back(Axis::of_length("", length, value.axes.size() >= shape.size()));
  if (const auto formulas =
          sizes.empty() || value.points() <= 0 || is_scatter(body) ? std::vector<Expr>() : formulas_of(value);
      !formulas.empty())
    return defined_[words] = listed(value.type, value.shape, formulas);
  value.is_constant = !value.varies() && is_known_ahead_of_time(value.role, tensors_read(body),
                                                                [&](int id) { return values_[id].is_constant; });
  value.origins = {{size(), origin}};
  return defined_[words] = add(std::move(value));
}

int Graph::scatter(int base, Reducer reducer, const Lengths& ranges,
                   const std::function<std::pair<std::vector<Expr>, Expr>(const Indices&)>& update) {
  const Value& before = values_[base];
  if (before.elements() == 0 || contains(ranges, 0)) return base;
  const auto body = [&](const Indices&, const Indices& over) {
    const auto [subscripts, value] = update(over);
    require(value->type == before.type, "it mixes the types {} and {}", name_of(before.type), name_of(value->type));
    return make_scatter(make_gather(before.type, base, before.lengths(), subscripts), value);
  };
  return reduce(reducer, before.lengths(), ranges, body, Value::Kind::scatter);
}

int Graph::recur(Type type, const Lengths& shape, const std::function<int(int)>& define_steps) {
  if (contains(shape, 0)) return define(shape, [&](const Indices&) { return make_integer(type, 0); });
  Value earlier{{.role = Role::state, .type = type, .recurrence = size()}, Value::Kind::step};
  earlier.set_lengths(shape);
  const int state = add(std::move(earlier));
  const int result = values_[state].storage = define_steps(state);
  for (int id = state + 1; id <= result; ++id) {
    Value& value = values_[id];
    if (std::ranges::any_of(tensors_read(value.body), [&](int read) { return values_[read].recurrence == state; }))
      std::tie(value.kind, value.recurrence) = std::pair(Value::Kind::step, state);
  }
  return result;
}

Expr Graph::read(int id, const Indices& at) {
  const Value& value = values_[id];
  require(at.size() == value.shape.size(), "a tensor has rank {} where {} is needed", value.rank(), at.size());
  if (value.elements() == 0) return make_integer(value.type, 0);
  if (value.is_constant && value.elements() == 1) return elements_of(id)[0];
  if (!value.formulas.empty() && are_fixed(at) && inside(at, value.lengths()).empty())
    return value.formulas[flatten(at, value.shape).constant()];
  if (value.body && value.reducer == Reducer::none && value.kind != Value::Kind::alias &&
      (is_view(value.body) || quantized_in(value)) && words_of(value.body).size() < largest_view_words)
    return substitute(value.body, at);
  return make_load(value.type, id, at);
}

Expr Graph::broadcast(int id, const Indices& at) {
  const Shape& shape = values_[id].shape;
  Indices own = part_of(at, count_of(at) - count_of(shape));
  for (size_t dim = 0; dim < own.size(); ++dim) {
    if (shape[dim] == 1) own[dim] = 0;
  }
  return read(id, own);
}

Expr Graph::padded(int id, const Indices& at, const Expr& outside) {
  Expr value = read(id, at);
  // Schedules recognise padding only as a guard directly around a load, so a widening cast moves outside it.
  const bool widens = value->kind == Node::Kind::cast && outside->kind == Node::Kind::constant &&
                      same_constant(make_cast(outside->type, make_cast(value->args[0]->type, outside)), outside);
  if (widens) value = Expr(value->args[0]);
  return make_cast(values_[id].type,
                   make_guarded(inside(at, values_[id].lengths()), value, make_cast(value->type, outside)));
}

Expr Graph::gathered(int id, const std::vector<Expr>& subscripts) {
  const Value& value = values_[id];
  if (value.elements() <= 1) return read(id, Indices(subscripts.size()));
  Expr gather = make_gather(value.type, id, value.lengths(), subscripts);
  if (gather->kind == Node::Kind::load) return read(id, gather->indices);
  return quantized_in(value) ? gathered_through(*this, value, subscripts) : gather;
}

Expr Graph::gathered(int id, const Indices& at, int axis, const Expr& subscript) {
  std::vector<Expr> subscripts = mapped(at, make_index);
  subscripts[axis] = subscript;
  return gathered(id, subscripts);
}

int Graph::reshaped(int id, const Lengths& shape) {
  const Lengths before = values_[id].lengths();
  require(same_length(elements_in(shape), elements_in(before)), "[{}] cannot be reshaped to [{}]", text_of(before),
          text_of(shape));
  if (same_lengths(shape, before)) return id;
  if (const std::optional<Indices> from = reindexed(axes_of(shape), shape, before))
    return define(shape, [&](const Indices&) { return read(id, *from); });
  require(values_[id].kind != Value::Kind::past, "it does more with a past than append to it");
  return alias_of(id, shape);
}

int Graph::append(int past, int rows, const Lengths& shape) {
  require(values_[past].kind == Value::Kind::past, "its past is not an input of the model");
  rows = converted(rows, Type::f32);
  if (cache_type != Type::f32) {
    const double largest = largest_finite(cache_type);
    rows = define(values_[rows].lengths(), [&](const Indices& at) {
      return make_cast(cache_type, clamped(read(rows, at), -largest, largest));
    });
  }
  const auto is_appended = [&](const Port& cache) { return cache.value == rows; };
  const Lengths row{shape[1], shape[3]};
  require(!values_[rows].is_constant && values_[rows].role == Role::intermediate &&
              values_[rows].kind != Value::Kind::alias && shape[0] == Index(1) && are_fixed(row),
          "what it appends to a past is not computed for each token");
  const Index positions = values_[past].lengths()[2] + shape[2];
  if (std::ranges::none_of(caches, is_appended)) {
    const i64 elements = elements_in(row).constant();
    caches.push_back({fmt::format("cache{}", caches.size()),
                      {positions, elements},
                      rows,
                      false,
                      elements * hone::bytes_of(cache_type)});
  }
  return converted(transposed(alias_of(rows, joined({1, positions}, row)), {0, 2, 1, 3}), Type::f32);
}

int Graph::alias_of(int id, const Lengths& shape) {
  const Type type = values_[id].type;
  Value alias{{.role = Role::intermediate, .type = type, .body = make_load(type, id, Indices(values_[id].rank()))},
              Value::Kind::alias};
  alias.set_lengths(shape);
  for (const Index& length : shape) alias.axes.push_back(Axis::of_length("", length));
  return add(std::move(alias));
}

int Graph::storage_of(int id) const {
  return values_[id].kind == Value::Kind::alias ? storage_of(values_[id].body->tensor) : id;
}

std::string Graph::text_of(const Lengths& lengths) const { return to_text(lengths, sizes); }

int Graph::transposed(int id, const std::vector<int>& order) {
  return define(permuted(values_[id].lengths(), order), [&](const Indices& at) {
    Indices from(at.size());
    for (size_t dim = 0; dim < at.size(); ++dim) from[order[dim]] = at[dim];
    return read(id, from);
  });
}

int Graph::converted(int id, Type type) {
  if (values_[id].type == type) return id;
  return define(values_[id].lengths(), [&](const Indices& at) { return make_cast(type, read(id, at)); });
}

Bytes Graph::bytes_of(int id) {
  Value& value = values_[id];
  if (value.data) return value.data;
  Bytes bytes = value.fetch ? std::make_shared<std::string>(value.fetch()) : constant_folder_->compute(*this, id);
  if (value.bytes() <= kept_constant_bytes) value.data = bytes;
  return bytes;
}

std::vector<Expr> Graph::elements_of(int id) {
  const Value& value = values_[id];
  if (!value.formulas.empty()) return value.formulas;
  require(value.elements() <= most_listed_elements, "a list has {} elements, more than the limit of {}",
          value.elements(), most_listed_elements);
  const Bytes bytes = bytes_of(id);
  std::vector<Expr> elements;
  for (i64 at = 0; at < value.elements(); ++at) {
    const Number number = read_number(value.type, bytes->data(), at);
    elements.push_back(is_float(value.type) ? make_real(value.type, number.real)
                                            : make_integer(value.type, number.integer));
  }
  return elements;
}

std::vector<std::vector<int>> Graph::readers() const {
  std::vector<std::vector<int>> all(values_.size());
  for (int id = size() - 1; id >= 0; --id) {
    if (!values_[id].is_live(all[id])) continue;
    for (const int source : tensors_read(values_[id].body)) all[source].push_back(id);
  }
  return all;
}

bool Graph::is_table(int id, const std::vector<int>& readers) const {
  const auto gathers = [&](const Node& node) { return node.kind == Node::Kind::gather && node.tensor == id; };
  const Value::Kind kind = values_[id].kind;
  return kind == Value::Kind::alias || kind == Value::Kind::scatter || kind == Value::Kind::step ||
         std::ranges::any_of(readers, [&](int reader) {
           const Value& value = values_[reader];
           return value.kind == Value::Kind::alias || any_node(value.body, gathers) ||
                  (is_scatter(value.body) && value.body->args[0]->tensor == id);
         });
}

Indices axes_of(const Lengths& shape, int first_id) {
  Indices axes;
  for (const Index& length : shape) axes.emplace_back(variable_below(first_id++, length));
  return axes;
}

Indices unflatten(const Index& position, const Shape& shape) {
  Indices indices(shape.size());
  if (product_of(shape) == 0) return indices;
  const auto outermost = std::ranges::find_if(shape, [](i64 extent) { return extent > 1; }) - shape.begin();
  Index rest = position;
  for (int dim = count_of(shape) - 1; dim >= outermost; rest = rest / shape[dim--])
    indices[dim] = dim == outermost ? rest : rest % shape[dim];
  return indices;
}

std::vector<Indices> loads_of(const Expr& expr, int tensor) {
  std::vector<Indices> loads;
  for (const Node* load : loads_in(expr, tensor)) {
    if (!contains(loads, load->indices)) loads.push_back(load->indices);
  }
  return loads;
}

}  // namespace hone::model
