// Layout passes. A layout is just the order of a value's dimensions, so changing it permutes the value's axes and
// its readers' indices, and no transpose is ever inserted. Inputs and outputs keep their layouts. Constants are
// rearranged into the order in which they are read, which constant folding pays for once.

#include "model/passes.h"

namespace hone::model {
namespace {

/// Every order of this many dimensions is quick to try.
constexpr int most_permuted_rank = 6;

std::vector<int> long_dimensions(const Shape& shape) {
  return filtered(numbers_below(count_of(shape)), [&](int dim) { return shape[dim] != 1; });
}

/// Keeps the axes in `order`, and sets the others to 0.
void take_axes(Value& value, const std::vector<int>& order) {
  Indices at(value.axes.size());
  for (int axis = 0; axis < count_of(order); ++axis) at[order[axis]] = value.axes[order[axis]].variable(axis);
  value.body = substitute(value.body, at);
  value.axes = permuted(value.axes, order);
  value.set_lengths(mapped(filtered(value.axes, [](const Axis& axis) { return !axis.reduce; }), &Axis::length));
}

class LayoutChooser {
 public:
  explicit LayoutChooser(Graph& graph) : graph_(graph), readers_(graph.readers()) {}

  void run() {
    for (int id = 0; id < graph_.size(); ++id) {
      const Value& value = graph_[id];
      const bool is_output = value.role == Role::output;
      if (!value.is_live(readers_[id]) || graph_.is_table(id, readers_[id])) continue;
      if (value.kind == Value::Kind::anchor && !is_output) suit_reader(id);
      if (value.kind != Value::Kind::plain) continue;
      if (!is_output) follow_operand(id);
      if (value.reducer == Reducer::none) take_shape_of_anchor(id);
    }
  }

 private:
  void redirect_readers(int id, const std::function<Indices(const Indices&)>& moved) {
    for (const int reader : readers_[id]) {
      graph_[reader].body = replace_loads(
          graph_[reader].body, id, [&](const Indices& at) { return make_load(graph_[id].type, id, moved(at)); });
    }
  }

  void permute(int id, const std::vector<int>& order) {
    Value& value = graph_[id];
    take_axes(value, joined(order, part_of(numbers_below(count_of(value.axes)), value.rank())));
    redirect_readers(id, [&](const Indices& at) { return permuted(at, order); });
  }

  /// Permutes an anchor so that its reader's addresses are affine. The last dimension stays, as it is vectorized.
  void suit_reader(int id) {
    const Value& value = graph_[id];
    if (readers_[id].size() != 1 || value.rank() < 3 || value.rank() > most_permuted_rank) return;
    const int next = readers_[id][0];
    std::vector<Indices> loads = loads_of(graph_[next].body, id);
    // An epilogue will take the same layout, so then it is that one's reader that counts.
    if (graph_[next].lengths() == value.lengths() && loads == std::vector(1, axes_of(value.lengths())) &&
        graph_[next].reducer == Reducer::none && readers_[next].size() == 1 && graph_[next].role != Role::output)
      loads = loads_of(graph_[readers_[next][0]].body, next);
    std::vector<int> order = numbers_below(value.rank());
    const auto is_even = [&](const Indices& at) {
      return flatten(permuted(at, order), permuted(value.shape, order)).is_affine();
    };
    while (!std::ranges::all_of(loads, is_even)) {
      if (!std::next_permutation(order.begin(), order.end() - 1)) return;
    }
    permute(id, order);
  }

  void follow_operand(int id) {
    const Value& value = graph_[id];
    const std::vector<int> sources = filtered(tensors_read(value.body), [&](int source) {
      return !graph_[source].is_constant && !loads_of(value.body, source).empty();
    });
    if (sources.empty()) return;
    const int largest = std::ranges::max(sources, {}, [&](int source) {
      return std::pair(graph_[source].elements(), graph_[source].kind == Value::Kind::anchor);
    });
    const Index address = flatten(loads_of(value.body, largest)[0], graph_[largest].shape);
    const auto stride = [&](int axis) { return std::abs(address.stride_of(axis).value_or(0)); };
    std::vector<int> order = numbers_below(value.rank());
    if (std::ranges::count(order, 0, stride) > 0) return;
    std::ranges::stable_sort(order, std::greater(), stride);
    permute(id, order);
  }

  /// Only a stage of the same shape can be an anchor's epilogue.
  void take_shape_of_anchor(int id) {
    Value& value = graph_[id];
    const Lengths before = value.lengths();
    for (const int source : tensors_read(value.body)) {
      const Value& anchor = graph_[source];
      const Lengths after = anchor.lengths();
      const std::vector<Indices> loads = loads_of(value.body, source);
      if (anchor.kind != Value::Kind::anchor || anchor.is_constant || loads.size() != 1 || after == before ||
          elements_in(after) != elements_in(before) || flatten(loads[0], after) != flatten(axes_of(before), before))
        continue;
      const Indices own = axes_of(after);
      const std::optional<Indices> moved = reindexed(own, after, before);
      if (!moved || !reindexed(axes_of(before), before, after)) continue;
      value.body = replace_loads(substitute(value.body, *moved), source,
                                 [&](const Indices&) { return make_load(anchor.type, source, own); });
      value.set_lengths(after);
      value.axes = part_of(anchor.axes, 0, anchor.rank());
      return redirect_readers(id, [&](const Indices& at) { return reindexed(at, before, after).value(); });
    }
  }

  Graph& graph_;
  std::vector<std::vector<int>> readers_;
};

Expr arranged_load(Graph& graph, const Value& reader, const Node& load) {
  const Shape& shape = graph[load.tensor].shape;
  const Index address = flatten(load.indices, shape);
  std::vector<int> used =
      filtered(numbers_below(count_of(reader.axes)), [&](int axis) { return address.uses(axis); });
  const auto reduced = std::ranges::lower_bound(used, reader.rank());
  if (reader.kind != Value::Kind::plain && reduced != used.begin()) std::rotate(reduced - 1, reduced, used.end());
  const Lengths extents = mapped(used, [&](int axis) { return reader.axes[axis].length(); });
  const Indices own = mapped(used, [&](int axis) { return Index(reader.axes[axis].variable(axis)); });
  if (!are_fixed(extents) || address.has_sizes() || !inside(load.indices, lengths_of(shape)).empty() ||
      elements_in(extents).constant() > product_of(shape))
    return nullptr;
  const int arranged = graph.define(extents, [&](const Indices& at) {
    return substitute(make_load(load.type, load.tensor, load.indices), [&](const Var& axis) {
      const auto found = std::ranges::find(used, axis.id);
      return found == used.end() ? Index() : at[found - used.begin()];
    });
  });
  return make_load(load.type, arranged, own);
}

}  // namespace

void drop_unit_axes(Graph& graph) {
  const std::vector<Shape> shapes = mapped(numbers_below(graph.size()), [&](int id) { return graph[id].shape; });
  const std::vector<Lengths> lengths =
      mapped(numbers_below(graph.size()), [&](int id) { return graph[id].lengths(); });
  const std::function<Expr(const Expr&)> squeezed = [&](const Expr& node) -> Expr {
    if (!is_read(*node)) return nullptr;
    const std::vector<int> kept = long_dimensions(shapes[node->tensor]);
    if (node->kind == Node::Kind::load) return make_load(node->type, node->tensor, permuted(node->indices, kept));
    std::vector<Expr> subscripts = permuted(subscripts_of(*node), kept);
    for (Expr& subscript : subscripts) subscript = rewrite(subscript, squeezed);
    return make_gather(node->type, node->tensor, permuted(lengths[node->tensor], kept), subscripts);
  };
  for (int id = 0; id < graph.size(); ++id) {
    Value& value = graph[id];
    value.set_lengths(permuted(value.lengths(), long_dimensions(value.shape)));
    if (!value.body) continue;
    value.body = rewrite(value.body, squeezed);
    take_axes(value, long_dimensions(mapped(value.axes, &Axis::extent)));
    if (value.axes.size() > value.shape.size() || value.kind == Value::Kind::scatter) continue;
    value.reducer = Reducer::none;
    if (value.kind == Value::Kind::anchor || value.kind == Value::Kind::part) value.kind = Value::Kind::plain;
  }
  graph.forget_definitions();
}

void choose_layouts(Graph& graph) { LayoutChooser(graph).run(); }

void arrange_constants(Graph& graph) {
  const std::vector<std::vector<int>> readers = graph.readers();
  for (int id = 0; id < count_of(readers); ++id) {
    Value& value = graph[id];
    if (!value.is_live(readers[id]) || value.kind == Value::Kind::scatter) continue;
    value.body = rewrite(value.body, [&](const Expr& node) {
      return node->kind == Node::Kind::load && graph[node->tensor].is_constant ? arranged_load(graph, value, *node)
                                                                               : nullptr;
    });
  }
}

}  // namespace hone::model
