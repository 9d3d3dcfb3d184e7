#include <fmt/ranges.h>

#include "model/onnx/operation.h"
#include "support/errors.h"

namespace hone::model {

int Operation::input(int position) const {
  require(has(position), "its input {} is missing", position + 1);
  return inputs[position];
}

const Shape& Operation::shape(int position) const {
  for (const Index& length : lengths(position))
    fixed_length(length, fmt::format("the shape of its input {}", position + 1));
  return graph[input(position)].shape;
}

onnx::AttributeProto* Operation::attribute(std::string_view name) {
  read_.emplace(name);
  for (onnx::AttributeProto& each : *node_.mutable_attribute()) {
    if (each.name() == name) return &each;
  }
  return nullptr;
}

i64 Operation::integer(std::string_view name, i64 otherwise) {
  const onnx::AttributeProto* found = attribute(name);
  require(!found || found->has_i() || found->type() == onnx::AttributeProto::INT, "'{}' is not an integer", name);
  return found ? found->i() : otherwise;
}

double Operation::real(std::string_view name, double otherwise) {
  const onnx::AttributeProto* found = attribute(name);
  require(!found || found->has_f() || found->type() == onnx::AttributeProto::FLOAT, "'{}' is not a float", name);
  return found ? found->f() : otherwise;
}

std::string Operation::choice(std::string_view name, std::initializer_list<std::string_view> known) {
  const onnx::AttributeProto* found = attribute(name);
  if (!found || found->s().empty()) return std::string(*known.begin());
  if (std::ranges::count(known, found->s()) == 0)
    throw Unsupported(fmt::format("with {}={}", name, printable(found->s())));
  return found->s();
}

Shape Operation::integers(std::string_view name, Shape otherwise) {
  const onnx::AttributeProto* found = attribute(name);
  return found && found->ints_size() > 0 ? Shape(found->ints().begin(), found->ints().end()) : std::move(otherwise);
}

std::vector<float> Operation::reals(std::string_view name) {
  const onnx::AttributeProto* found = attribute(name);
  return found ? std::vector(found->floats().begin(), found->floats().end()) : std::vector<float>();
}

std::vector<Expr> Operation::known(int position) {
  require(graph[input(position)].formulas.empty(),
          "its input {} cannot depend on a size that has a range; give that size one value", position + 1);
  if (!graph[input(position)].is_constant)
    throw Unsupported(fmt::format("whose input {} depends on the model's inputs", position + 1));
  return graph.elements_of(input(position));
}

std::vector<double> Operation::known_reals(int position) {
  return mapped(known(position), [](const Expr& element) { return make_cast(Type::f64, element)->real; });
}

Shape Operation::known_integers(int position) {
  return mapped(known(position), [](const Expr& element) { return make_cast(Type::i64, element)->integer; });
}

Lengths Operation::known_lengths(int position) {
  const std::vector<Expr>& formulas = graph[input(position)].formulas;
  return mapped(formulas.empty() ? known(position) : formulas, [&](const Expr& element) {
    const std::optional<Index> length = length_in(element);
    require(length.has_value(), "its input {} is worked out from run-time sizes in a way that Hone cannot follow",
            position + 1);
    return *length;
  });
}

Lengths Operation::list_of_lengths(std::string_view name, int position) {
  return has(position) ? known_lengths(position) : lengths_of(integers(name));
}

std::optional<Shape> Operation::list(std::string_view name, int position) {
  if (has(position)) return known_integers(position);
  return attribute(name) ? std::optional(integers(name)) : std::nullopt;
}

int Operation::axis(i64 value, int rank) {
  require(value >= -rank && value < rank, "there is no axis {} in a tensor of rank {}", value, rank);
  return static_cast<int>(value < 0 ? value + rank : value);
}

std::vector<int> Operation::axes(const Shape& values, int rank) {
  std::vector<int> all;
  for (const i64 value : values) {
    require(std::ranges::count(all, axis(value, rank)) == 0, "it names axis {} twice", value);
    all.push_back(axis(value, rank));
  }
  return all;
}

void Operation::refuse_unread_attributes() const {
  for (const onnx::AttributeProto& each : node_.attribute()) {
    if (!read_.contains(each.name()))
      throw Unsupported(fmt::format("with the attribute '{}'", printable(each.name())));
  }
}

Lengths broadcast_shape(const Graph& graph, const Lengths& a, const Lengths& b) {
  Lengths result = a.size() < b.size() ? b : a;
  const Lengths& shorter = a.size() < b.size() ? a : b;
  const Index one = 1;
  for (auto extent = result.end() - count_of(shorter); const Index& other : shorter) {
    if (*extent != one && other != one && !same_length(*extent, other))
      throw input_error("the shapes [{}] and [{}] do not broadcast", graph.text_of(a), graph.text_of(b));
    if (*extent == one) *extent = other;
    ++extent;
  }
  return result;
}

int combine(Graph& graph, const std::vector<int>& ids,
            const std::function<Expr(const std::vector<Expr>&)>& formula) {
  Lengths shape;
  for (const int id : ids) shape = broadcast_shape(graph, shape, graph[id].lengths());
  return graph.define(shape, [&](const Indices& at) {
    return formula(mapped(ids, [&](int id) { return graph.broadcast(id, at); }));
  });
}

}  // namespace hone::model
