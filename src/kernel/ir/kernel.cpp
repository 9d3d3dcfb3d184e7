#include "kernel/ir/kernel.h"
#include "support/ranges.h"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <algorithm>

namespace hone {
namespace {

void append_outline(Words& words, const Tensor& tensor) {
  words.insert(words.end(),
               {static_cast<i64>(tensor.role), static_cast<i64>(tensor.type),
                static_cast<i64>(ignoring_nan(tensor.reducer)), count_of(tensor.shape), count_of(tensor.axes)});
}

/// Without the details that do not tell one workload from another.
Expr keyed_form(const Expr& body) {
  return rewrite(body, [](const Expr& node) -> Expr {
    if (ignoring_nan(node->op) == node->op && !is_rounded_product(*node)) return nullptr;
    return make_op(ignoring_nan(node->op), {keyed_form(node->args[0]), keyed_form(node->args[1])});
  });
}

}  // namespace

Axis Axis::of_length(std::string name, const Index& length, bool reduce) {
  return {std::move(name), extent_of(length), reduce, length.is_constant() ? std::nullopt : std::optional(length)};
}

void Tensor::set_lengths(const Lengths& lengths) {
  shape = mapped(lengths, extent_of);
  varying_lengths = are_fixed(lengths) ? Lengths() : lengths;
}

bool Tensor::varies() const {
  return !varying_lengths.empty() || !are_fixed(mapped(axes, &Axis::length)) || has_sizes(body);
}

Kernel Kernel::at(const SizeValues& values) const {
  Kernel fixed{fmt::format("{}@{}", name, fmt::join(values, "x")),
               tensors,
               {},
               std::make_shared<const Kernel>(*this),
               values};
  for (Tensor& tensor : fixed.tensors) {
    tensor.set_lengths(mapped(tensor.lengths(), [&](const Index& length) { return at_sizes(length, values); }));
    for (Axis& axis : tensor.axes) axis = {axis.name, value_at(axis.length(), values), axis.reduce};
    tensor.body = at_sizes(tensor.body, values);
  }
  return fixed;
}

Index Kernel::work() const {
  const auto varying_points = [](const Tensor& tensor) {
    return are_fixed(mapped(tensor.axes, &Axis::length)) ? 0 : tensor.points();
  };
  const Tensor& longest = *std::ranges::max_element(tensors, {}, varying_points);
  // A decoder's keys are its queries and all earlier tokens. One query wants other loops than many, however long
  // the past is. So a length does not count if it is made both of sizes that shape an output and of others.
  const auto is_mixed = [&](const Index& length) {
    std::array<bool, 2> found{};
    length.for_each_var([&](const Var& size) {
      const auto uses_size = [&](const Index& each) { return each.uses(size.id); };
      const auto is_shaped = [&](const Tensor& tensor) {
        return tensor.role == Role::output && std::ranges::any_of(tensor.lengths(), uses_size);
      };
      found[std::ranges::any_of(tensors, is_shaped) ? 1 : 0] = true;
    });
    return found[0] && found[1];
  };
  return elements_in(mapped(longest.axes, [&](const Axis& axis) {
    return axis.varying_length && !is_mixed(*axis.varying_length) ? *axis.varying_length : 1;
  }));
}

Lengths Kernel::size_variables() const {
  return mapped(numbers_below(count_of(sizes)), [&](int at) { return size_variable(at, sizes[at].range); });
}

i64 Tensor::elements() const {
  i64 product = 1;
  for (const i64 extent : shape) product = checked_mul(product, extent);
  return product;
}

double Tensor::points() const {
  double product = body ? 1 : 0;
  for (const Axis& axis : axes) product *= axis.reduce || !is_scatter(body) ? static_cast<double>(axis.extent) : 1;
  return product;
}

std::vector<int> Kernel::arguments() const {
  std::vector<int> ids;
  for (int id = 0; id < count_of(tensors); ++id) {
    if (tensors[id].role == Role::input || tensors[id].role == Role::weight) ids.push_back(id);
  }
  for (int id = 0; id < count_of(tensors); ++id) {
    if (tensors[id].role == Role::output) ids.push_back(id);
  }
  return ids;
}

bool Kernel::has_weights() const {
  return std::ranges::any_of(tensors, [](const Tensor& tensor) { return tensor.role == Role::weight; });
}

int Kernel::initial_contents_of(int output) const {
  while (is_scatter(tensors[output].body)) output = tensors[output].body->args[0]->tensor;
  return tensors[output].role == Role::state ? output : -1;
}

double Kernel::flop() const {
  double total = 0;
  for (const Tensor& tensor : tensors) {
    int operations = tensor.reducer == Reducer::none ? 0 : 1;
    for_each_node(tensor.body, [&](const Node& node) {
      const OpClass op_class = info_of(node.op).op_class;
      if (op_class != OpClass::selection && op_class != OpClass::conversion && node.type != Type::boolean)
        ++operations;
    });
    total += operations * tensor.points();
  }
  return total;
}

std::string Kernel::key() const {
  Words words = anchor;
  for (const RunTimeSize& size : (ranged ? *ranged : *this).sizes)
    words.insert(words.end(), {size.range.low, size.range.high});
  for (const Tensor& tensor : (ranged ? *ranged : *this).tensors) {
    for (const Index& length : tensor.varying_lengths) length.append_to(words);
    for (const Axis& axis : tensor.axes) {
      if (axis.varying_length) axis.varying_length->append_to(words);
    }
    append_outline(words, tensor);
    if (tensor.storage >= 0 || tensor.recurrence >= 0)
      words.insert(words.end(), {tensor.storage, tensor.recurrence});
    words.insert(words.end(), tensor.shape.begin(), tensor.shape.end());
    for (const Axis& axis : tensor.axes) words.push_back(axis.extent);
    append_to(words, keyed_form(tensor.body));
  }
  return fmt::format("{:016x}", hash_of(words));
}

std::string Kernel::family() const {
  Words words;
  for (const Tensor& tensor : tensors) {
    append_outline(words, tensor);
    for_each_node(tensor.body, [&](const Node& node) {
      // Whether a read needs a guard depends on the sizes.
      if (node.kind != Node::Kind::guarded && node.kind != Node::Kind::constant) {
        words.insert(words.end(), {node.op == Op::none ? stable_id(node) : static_cast<int>(ignoring_nan(node.op)),
                                   node.tensor});
      }
    });
  }
  return fmt::format("{:016x}", hash_of(words));
}

}  // namespace hone
