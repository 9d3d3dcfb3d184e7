// Operand packing, as in BLIS or TVM's `cache_read` with a layout rewrite. An operand is copied into a dense buffer
// in just the order in which the inner loops read it, so that the register tile streams through contiguous memory.
// The copy is a loop nest of its own, which is vectorized and reordered here for its own speed.

#include "schedule/packing.h"

#include <set>

namespace hone {
namespace {

/// One cache line.
constexpr i64 prefetched_bytes = 64;

/// An operand that is loaded as vectors has the tile innermost. One that is broadcast keeps its reduction axes
/// innermost instead: it is read no slower, and can be copied as vectors.
std::vector<Var> layout_of(const Nest& reader, const Expr& operand, int depth) {
  const bool as_vectors = reader.vector_axis >= 0 && uses_var(operand, reader.axes[reader.vector_axis].offset.id);
  std::vector<Var> vars;
  const auto add = [&](const Var& var) {
    if (uses_var(operand, var.id)) vars.push_back(var);
  };
  const auto add_offsets = [&](bool reduce) {
    for (int axis = 0; axis < count_of(reader.axes); ++axis) {
      if (reader.axes[axis].reduce == reduce && axis != reader.vector_axis) add(reader.axes[axis].offset);
    }
  };
  for (int at = depth; at < reader.accumulate_depth; ++at) add(reader.loops[at].counter);
  if (!as_vectors) add_offsets(false);
  for (int at = reader.accumulate_depth; at < count_of(reader.loops); ++at) add(reader.loops[at].counter);
  add_offsets(true);
  if (as_vectors) {
    add_offsets(false);
    add(reader.axes[reader.vector_axis].offset);
  }
  return vars;
}

NestLoop* finest_loop(Nest& nest, int axis) {
  const auto found =
      std::find_if(nest.loops.rbegin(), nest.loops.rend(), [&](auto& loop) { return loop.axis == axis; });
  return found == nest.loops.rend() ? nullptr : &*found;
}

/// The axis along which the source is contiguous, or -1.
int contiguous_axis(Nest& nest, const Index& address) {
  for (int axis = 0; axis < count_of(nest.axes); ++axis) {
    const NestLoop* loop = finest_loop(nest, axis);
    const VarId finest = loop && nest.axes[axis].tile() == 1 ? loop->counter.id : nest.axes[axis].offset.id;
    if (address.stride_of(finest) == 1) return axis;
  }
  return -1;
}

/// Moves iterations from an axis's finest loop into its tile, if that leaves the last tile as the only short one.
bool widen_tile(Nest& nest, int axis, i64 wanted) {
  NestLoop* loop = finest_loop(nest, axis);
  NestAxis& widened = nest.axes[axis];
  if (!loop || loop->step != widened.tile() || wanted <= widened.tile()) return false;
  const i64 span = std::min(loop->step * loop->counter.extent, widened.extent);
  if (wanted > span || (span < widened.extent && span % wanted != 0)) return false;

  const i64 before = widened.tile();
  loop->counter.extent = ceil_div(span, wanted);
  loop->step = widened.offset.extent = wanted;
  const Index within = Index(loop->counter) * wanted + widened.offset;
  const auto replacement = [&](const Var& var) {
    if (var.id == loop->counter.id) return within / before;
    return var.id == widened.offset.id ? within % before : Index(var);
  };
  nest.value = substitute(nest.value, replacement);
  nest.result = substitute(nest.result, replacement);
  std::erase_if(nest.loops, [](const NestLoop& each) { return each.counter.extent == 1; });
  return true;
}

/// Makes the copy read whole vectors. If it writes along another axis, the tile is a square that gets transposed.
void vectorize_copy(Nest& nest, const Index& address) {
  const int along = contiguous_axis(nest, address);
  if (along < 0 || along == nest.vector_axis || nest.lanes == 1) return;
  if (nest.vector_axis >= 0) {
    widen_tile(nest, along, nest.lanes);
    return;
  }
  nest.vector_axis = along;
  for (const i64 wanted :
       {i64{2} * nest.lanes, i64{nest.lanes}, std::min<i64>(nest.axes[along].extent, nest.lanes)}) {
    if (widen_tile(nest, along, wanted)) return;
  }
}

/// Sorts the loops by their stride in the source, which is not in cache yet and so needs the hardware prefetcher.
void order_by_source(Nest& nest, const Index& address) {
  const auto stride = [&](const NestLoop& loop) {
    return std::abs(address.evaluate([&](VarId id) { return id == loop.counter.id ? 1 : 0; }) -
                    address.evaluate([](VarId) { return 0; }));
  };
  for (int next = 1; next < count_of(nest.loops); ++next) {
    for (int at = next; at > 0; --at) {
      NestLoop& outer = nest.loops[at - 1];
      NestLoop& inner = nest.loops[at];
      if (outer.axis == inner.axis || stride(outer) >= stride(inner)) break;
      std::swap(outer, inner);
    }
  }
}

}  // namespace

Expr add_dense_buffer(LoopTree& tree, std::string name, Type type, Storage storage, const Nest& nest,
                      const std::vector<Var>& vars) {
  const auto length_of = [&](const Var& var) {
    const auto loop = std::ranges::find(nest.loops, var.id, [](const NestLoop& each) { return each.counter.id; });
    return loop == nest.loops.end() ? Index(var.extent) : nest.trips_of(*loop);
  };
  tree.buffers.push_back({std::move(name), type, mapped(vars, &Var::extent), storage});
  if (!tree.sizes.empty()) tree.buffers.back().set_lengths(mapped(vars, length_of));
  return make_load(type, count_of(tree.buffers) - 1, {vars.begin(), vars.end()});
}

Nest make_pack_nest(LoopTree& tree, const Nest& reader, const Expr& operand, int depth, Storage storage) {
  const int source = load_of(operand).tensor;
  Nest nest{.lanes = reader.lanes, .border = Border::split, .value = operand, .is_pack = true, .depth = depth};
  nest.result = add_dense_buffer(tree, tree.buffers[source].name + ".packed", operand->type, storage, reader,
                                 layout_of(reader, operand, depth));
  for (int axis = 0; axis < count_of(reader.axes); ++axis) {
    NestAxis& copy = nest.axes.emplace_back(reader.axes[axis]);
    copy.reduce = false;
    copy.start = reader.position(axis, depth);
    if (!uses_var(operand, copy.offset.id)) copy.offset.extent = 1;
    if (axis == reader.vector_axis && copy.tile() > 1) nest.vector_axis = axis;
  }
  for (int at = depth; at < count_of(reader.loops); ++at) {
    const NestLoop& loop = reader.loops[at];
    if (uses_var(operand, loop.counter.id)) nest.loops.push_back({loop.counter, loop.axis, loop.step});
  }
  return nest;
}

Words lay_out_in_panels(LoopTree& tree, Nest& copy, const Schedule& schedule, int tensor, const Expr& operand) {
  const Stage& stage = schedule.stages[tensor];
  const int across = panel_axis(stage, operand);
  std::vector<int> axes = spatial_axes_by_stride(stage);
  for (int axis = 0; axis < count_of(stage.axes); ++axis) {
    if (stage.axes[axis].reduce) axes.push_back(axis);
  }
  const std::vector<Index> values = axis_values(stage, tensor);
  const i64 width = across < 0 ? 1 : std::min<i64>(stage.lanes, stage.axes[across].extent);
  const Index source = schedule.address_of(load_of(operand));

  std::vector<i64>& shape = tree.buffers[copy.result->tensor].shape = {};
  std::vector<Index> indices;
  Words words{load_of(operand).tensor, source.constant(), width};
  if (stage.skips_zeros) append_to(words, operand);
  for (const int axis : filtered(axes, [&](int each) { return uses_var(operand, each); })) {
    const i64 extent = stage.axes[axis].extent;
    const Index position = values[axis] - stage.axes[axis].origin;
    shape.push_back(ceil_div(extent, axis == across ? width : 1));
    indices.push_back(position / (axis == across ? width : 1));
    // Two reduction axes that are contiguous in the source give the same bytes whether or not they are fused.
    const i64 stride = source.stride_of(axis).value_or(0);
    const bool continues =
        indices.size() > 1 && stage.axes[axis].reduce && words.end()[-3] == 1 && words.back() == stride * extent;
    if (continues) {
      words.end()[-2] *= extent;
      words.back() = stride;
    } else {
      words.insert(words.end(),
                   {stage.axes[axis].origin.constant(), stage.axes[axis].reduce ? 1 : 0, extent, stride});
    }
  }
  shape.push_back(width);
  indices.push_back(across < 0 ? Index() : (values[across] - stage.axes[across].origin) % width);
  copy.result = make_load(operand->type, copy.result->tensor, std::move(indices));
  return words;
}

void add_prefetches(const LoopTree& tree, Nest& reader, const Node& packed) {
  constexpr i64 most_lines = 8;
  const Index address = tree.address_of(packed);
  const auto moves = [&](int depth) { return address.uses(reader.loops[depth].counter.id); };
  // Find the innermost loops that the operand does not depend on. What they reread on each trip is one block.
  int first = reader.accumulate_depth;
  while (first > 0 && moves(first - 1)) --first;
  if (first == 0) first = reader.accumulate_depth;
  while (first > 0 && !moves(first - 1)) --first;
  const Index start = address.substitute([&](Var var) {
    const bool outside = std::any_of(reader.loops.begin(), reader.loops.begin() + first,
                                     [&](const NestLoop& loop) { return loop.counter.id == var.id; });
    return outside ? Index(var) : Index();
  });
  const i64 block = (address - start).bounds().high + 1;
  Index step;
  i64 steps = 1;
  for (int depth = count_of(reader.loops) - 1; depth >= first; --depth) {
    const NestLoop& loop = reader.loops[depth];
    const i64 usual_length = reader.axes[loop.axis].usual_length;
    const i64 trips = usual_length == INT64_MAX ? loop.counter.extent
                                                : std::min(loop.counter.extent, ceil_div(usual_length, loop.step));
    // With far more iterations than elements, the prefetches would run past the next block.
    if (steps * trips > 2 * block) break;
    step.add(loop.counter, std::exchange(steps, steps * trips));
  }
  const i64 stride = ceil_div(block, steps);
  const i64 line = prefetched_bytes / bytes_of(packed.type);
  for (i64 offset = 0; offset < std::min(stride, most_lines * line); offset += line) {
    std::vector<Index> indices(packed.indices.size());
    if (!indices.empty()) indices.back() = start + step * stride + block + offset;
    reader.prefetches.push_back(make_load(packed.type, packed.tensor, std::move(indices)));
  }
}

void add_row_prefetches(const LoopTree& tree, Nest& reader, int input) {
  // A core has about this many lines on their way from main memory at once.
  constexpr i64 rows_ahead = 64;
  constexpr size_t most_lines = 32;
  const Buffer& buffer = tree.buffers[input];
  const std::vector<const Node*> loads = loads_in(reader.value, input);
  if (loads.empty() || buffer.shape.empty()) return;
  std::vector<Index> ahead = loads[0]->indices;
  ahead[0] = ahead[0] + rows_ahead;
  const Expr read = make_load(buffer.type, input, std::move(ahead));
  const auto offsets =
      filtered(mapped(reader.axes, &NestAxis::offset), [&](const Var& var) { return uses_var(read, var.id); });
  std::set<std::pair<Index, i64>> lines;
  for_each_point(offsets, [&](const auto& value_of) {
    if (lines.size() == most_lines) return;
    const Expr place = substitute(read, [&](const Var& var) {
      return std::ranges::count(offsets, var.id, &Var::id) > 0 ? Index(value_of(var.id)) : Index(var);
    });
    const Index bytes = tree.address_of(*place) * bytes_of(buffer.type);
    if (lines.emplace(bytes.without_constant(), floor_div(bytes.constant(), prefetched_bytes)).second)
      reader.prefetches.push_back(place);
  });
}

void arrange_copy(const LoopTree& tree, Nest& nest) {
  vectorize_copy(nest, tree.address_of(load_of(nest.value)));
  if (nest.value->kind != Node::Kind::constant)
    order_by_source(nest, flatten(load_of(nest.value).indices, tree.buffers[load_of(nest.value).tensor].shape));
  nest.accumulate_depth = count_of(nest.loops);
}

}  // namespace hone
