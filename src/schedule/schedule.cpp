#include "schedule/schedule.h"

#include <utility>

namespace hone {
namespace {

constexpr size_t max_operands = 8;

bool is_operand(const Expr& expr) {
  return expr->kind == Node::Kind::load ||
         (expr->kind == Node::Kind::guarded && expr->args[0]->kind == Node::Kind::load &&
          expr->args[1]->kind == Node::Kind::constant);
}

void collect_operands(const Expr& expr, std::vector<Expr>& found) {
  if (found.size() == max_operands) return;
  if (is_operand(expr)) {
    if (std::ranges::none_of(found, [&](const Expr& known) { return same_operand(known, expr); }))
      found.push_back(expr);
  } else if (expr->kind != Node::Kind::guarded) {  // A read under some other guard may be unsafe without it.
    for (const Expr& arg : expr->args) collect_operands(arg, found);
  }
}

/// Drops a stage that nothing reads any more, and with it the producers that only it needed.
void retire(Schedule& schedule, int tensor) {
  Stage& stage = schedule.stages[tensor];
  if (stage.role != Role::intermediate || stage.is_stored_whole || !schedule.consumers_of(tensor).empty()) return;
  stage.body = stage.epilogue = nullptr;
  for (const int producer : std::exchange(stage.reads, {})) retire(schedule, producer);
}

/// Leaves the stage the loops of one step.
void enter_recurrence(Stage& stage) {
  StageAxis& first = stage.axes[0];
  stage.steps = first.length();
  const Index step = variable_below(step_id, first.extent, first.varying_length);
  stage.body = substitute(stage.body, [&](const Var& var) { return var.id == 0 ? step : Index(var); });
  stage.element[0] = step;
  first = {.name = first.name};
}

/// Its loops are those of its ranges, and each point writes its place anew: with the same value, if the place had
/// to be clamped. That needs no branch.
void prepare_scatter(Stage& stage) {
  const Expr place = stage.body->args[0];
  Expr value = stage.body->args[1];
  if (stage.reducer != Reducer::none) value = make_op(combiner_of(stage.reducer), {place, value});
  stage.body = make_scatter(place, make_op(Op::select, {is_within_bounds(*place, stage.lengths), value, place}));
  stage.reducer = Reducer::none;
  stage.element.assign(stage.shape.size(), 0);
  for (int axis = 0; axis < count_of(stage.axes); ++axis) {
    StageAxis& each = stage.axes[axis];
    if (!std::exchange(each.reduce, false)) each = {};
    each.is_ordered = !contains(mapped(place->indices, &Index::without_constant), stage.axis(axis));
  }
}

}  // namespace

int Stage::accumulate_depth() const {
  int outside = count_of(loops);
  while (outside > 0 && axes[loops[outside - 1].axis].reduce) --outside;
  return outside;
}

bool Stage::has_partial_results() const {
  return std::any_of(loops.begin(), loops.begin() + accumulate_depth(),
                     [&](const Loop& loop) { return axes[loop.axis].reduce; });
}

void Stage::reset_loops() {
  loops.clear();
  size_t levels = 0;
  for (const StageAxis& each : axes) levels = std::max(levels, each.tiles.size());
  for (const bool reduce : {false, true}) {
    for (size_t level = 0; level < levels; ++level) {
      for (int position = 0; position < count_of(axes); ++position) {
        const StageAxis& each = axes[position];
        if (each.reduce != reduce || level >= each.tiles.size()) continue;
        const i64 trips = ceil_div(level == 0 ? each.extent : each.tiles[level - 1], each.tiles[level]);
        if (trips > 1) loops.push_back({position, each.tiles[level], trips});
      }
    }
  }
}

void Stage::find_reads() {
  reads = tensors_read(body);
  for (const int tensor : tensors_read(epilogue)) {
    if (!contains(reads, tensor)) reads.push_back(tensor);
  }
}

std::vector<const Node*> Stage::loads_of(int tensor) const {
  std::vector<const Node*> loads = loads_in(body, tensor);
  std::ranges::copy(loads_in(epilogue, tensor), std::back_inserter(loads));
  return loads;
}

bool Stage::varies() const {
  return !are_fixed(mapped(axes, &StageAxis::length)) || has_sizes(body) || has_sizes(epilogue);
}

StageAxis Schedule::make_axis(std::string name, const Index& length, bool reduce) const {
  StageAxis axis{.name = std::move(name), .extent = extent_of(length), .reduce = reduce};
  if (!length.is_constant())
    std::tie(axis.varying_length, axis.length_at_anchor) = std::pair(length, value_at(length, anchor));
  return axis;
}

bool Schedule::packs_in_panels(int tensor, const Expr& operand) const {
  const Stage& stage = stages[tensor];
  const auto is_fixed = [&](int axis) { return !stage.axes[axis].varying_length || !uses_var(operand, axis); };
  // Stored regimes rely on other reads being packed as they choose. `skip_zeros` makes a plain read look like
  // those.
  const auto is_plain = [&] { return operand->kind == Node::Kind::load && address_of(*operand).is_affine(); };
  return !sizes.empty() && (stage.skips_zeros || is_plain()) && is_known_ahead_of_time(load_of(operand).tensor) &&
         !has_sizes(operand) && std::ranges::all_of(numbers_below(count_of(stage.axes)), is_fixed);
}

Schedule::Schedule(const Kernel& kernel)
    : Schedule(kernel.ranged ? *kernel.ranged : kernel,
               kernel.ranged ? kernel.anchor
                             : mapped(kernel.sizes, [](const RunTimeSize& size) { return size.range.high; })) {}

Schedule::Schedule(const Kernel& kernel, SizeValues usual_sizes)
    : has_weights(kernel.has_weights()), sizes(kernel.sizes), anchor(std::move(usual_sizes)) {
  for (const Tensor& tensor : kernel.tensors) {
    Stage stage{.name = tensor.name,
                .role = tensor.role,
                .type = tensor.type,
                .shape = tensor.shape,
                .lengths = tensor.lengths()};
    tensor_bytes += value_at(elements_in(stage.lengths), anchor) * bytes_of(tensor.type);
    stage.reducer = tensor.reducer;
    stage.body = tensor.body;
    for (const Axis& axis : tensor.axes) {
      stage.axes.push_back(make_axis(axis.name, axis.length(), axis.reduce));
      if (!axis.reduce) stage.element.push_back(stage.axis(count_of(stage.element)));
    }
    stage.storage = tensor.storage;
    stage.recurrence = tensor.recurrence;
    stage.is_stored_whole = tensor.storage >= 0 || is_scatter(tensor.body);
    stage.is_for_each_call = stage.is_stored_whole || tensor.recurrence >= 0;
    if (is_scatter(stage.body)) prepare_scatter(stage);
    if (stage.body && stage.recurrence >= 0) enter_recurrence(stage);
    stage.reset_loops();
    stage.find_reads();
    stages.push_back(std::move(stage));
  }
  for (int tensor = 0; tensor < count_of(stages); ++tensor) {
    Stage& stage = stages[tensor];
    if (stage.recurrence < 0) continue;
    const std::vector<int> consumers = consumers_of(tensor);
    const auto is_outside = [&](int id) { return stages[id].recurrence != stage.recurrence; };
    if (stage.role == Role::state || consumers.empty() || std::ranges::any_of(consumers, is_outside))
      stages[storage_of(tensor)].is_stored_whole = true;
  }
  const std::vector<int> needed = order();
  for (int tensor = 0; tensor < count_of(stages); ++tensor) {
    if (contains(needed, tensor)) continue;
    stages[tensor].body = nullptr;
    stages[tensor].reads.clear();
  }
}

std::vector<int> Schedule::order() const {
  std::vector<int> sorted;
  std::vector<bool> seen(stages.size());
  const std::function<void(int)> visit = [&](int tensor) {
    if (seen[tensor] || !stages[tensor].body) return;
    if (const int recurrence = stages[tensor].recurrence; recurrence >= 0) {
      const auto members = filtered(numbers_below(count_of(stages)),
                                    [&](int id) { return stages[id].recurrence == recurrence && stages[id].body; });
      for (const int member : members) seen[member] = true;
      for (const int member : members) std::ranges::for_each(stages[member].reads, std::cref(visit));
      return append_all(sorted, members);
    }
    seen[tensor] = true;
    for (const int producer : stages[tensor].reads) visit(producer);
    sorted.push_back(tensor);
  };
  for (int tensor = 0; tensor < count_of(stages); ++tensor) {
    if (stages[tensor].role == Role::output) visit(tensor);
  }
  return sorted;
}

std::vector<int> Schedule::consumers_of(int tensor) const {
  return filtered(numbers_below(count_of(stages)), [&](int id) { return contains(stages[id].reads, tensor); });
}

bool Schedule::is_known_ahead_of_time(int tensor) const {
  if (!has_weights) return false;
  // Stages may share producers, so each is looked at only once.
  std::vector<bool> known(stages.size());
  const std::function<bool(int)> is_known = [&](int id) -> bool {
    if (stages[id].is_for_each_call || (!sizes.empty() && stages[id].varies())) return false;
    return known[id] ||
           (known[id] = hone::is_known_ahead_of_time(stages[id].role, stages[id].reads, std::cref(is_known)));
  };
  return is_known(tensor);
}

void refresh_stage(Schedule& schedule, int tensor) {
  Stage& stage = schedule.stages[tensor];
  const std::vector<int> before = stage.reads;
  stage.find_reads();
  stage.reset_loops();
  for (const int producer : before) retire(schedule, producer);
}

Stage new_stage(std::string name, Type type, std::vector<StageAxis> axes) {
  Stage stage{.name = std::move(name), .role = Role::intermediate, .type = type, .axes = std::move(axes)};
  for (int axis = 0; axis < count_of(stage.axes) && !stage.axes[axis].reduce; ++axis) {
    stage.shape.push_back(stage.axes[axis].extent);
    stage.lengths.push_back(stage.axes[axis].length());
    stage.element.push_back(stage.axis(axis));
  }
  return stage;
}

int add_stage(Schedule& schedule, Stage stage) {
  stage.find_reads();
  stage.reset_loops();
  schedule.stages.push_back(std::move(stage));
  return count_of(schedule.stages) - 1;
}

std::vector<Index> axis_values(const Stage& stage, int tensor) {
  std::vector<Index> values = mapped(numbers_below(count_of(stage.axes)), [&](int axis) {
    return stage.axes[axis].origin + Var{offset_id(tensor, axis), stage.axes[axis].register_tile()};
  });
  for (int position = 0; position < count_of(stage.loops); ++position) {
    const Loop& loop = stage.loops[position];
    values[loop.axis].add(Var{counter_id(tensor, position), loop.trips}, loop.step);
  }
  return values;
}

std::vector<int> spatial_axes_by_stride(const Stage& stage) {
  std::vector<int> axes = filtered(numbers_below(count_of(stage.axes)), [&](int axis) {
    return !stage.axes[axis].reduce && stage.axes[axis].extent > 1;
  });
  const Index address = flatten(stage.element, stage.shape);
  std::ranges::sort(axes, std::greater(), [&](int axis) { return address.stride_of(axis); });
  return axes;
}

int panel_axis(const Stage& stage, const Expr& operand) {
  const std::vector<int> axes =
      filtered(spatial_axes_by_stride(stage), [&](int axis) { return uses_var(operand, axis); });
  return axes.empty() ? -1 : axes.back();
}

std::vector<Expr> operands_of(const Expr& body) {
  std::vector<Expr> found;
  collect_operands(body, found);
  return found;
}

bool same_operand(const Expr& a, const Expr& b) {
  if (a->kind != b->kind || !is_operand(a) || !is_operand(b)) return false;
  if (a->kind == Node::Kind::load) return a->tensor == b->tensor && a->indices == b->indices;
  return a->conditions == b->conditions && same_operand(a->args[0], b->args[0]) &&
         same_constant(a->args[1], b->args[1]);
}

const Node& load_of(const Expr& operand) {
  return operand->kind == Node::Kind::load ? *operand : load_of(operand->args[0]);
}

bool any_node(const Expr& expr, const std::function<bool(const Node&)>& holds) {
  return expr && (holds(*expr) || std::ranges::any_of(expr->args, [&](auto& arg) { return any_node(arg, holds); }));
}

bool has_node(const Expr& expr, Node::Kind kind) {
  return any_node(expr, [&](const Node& node) { return node.kind == kind; });
}

std::vector<const Node*> loads_in(const Expr& expr, int tensor) {
  std::vector<const Node*> loads;
  for_each_node(expr, [&](const Node& node) {
    if (node.kind == Node::Kind::load && (tensor < 0 || node.tensor == tensor)) loads.push_back(&node);
  });
  return loads;
}

int operations_in(const Expr& expr, int slow_cost) {
  int operations = 0;
  for_each_node(expr, [&](const Node& node) {
    const bool is_slow = is_transcendental(node.op) || node.op == Op::div || node.op == Op::sqrt;
    if (computes(node)) operations += is_slow ? slow_cost : 1;
  });
  return operations;
}

Expr substitute(const Expr& expr, std::span<const Index> values) {
  return substitute(expr, [&](const Var& var) { return values[var.id]; });
}

Expr replace_loads(const Expr& expr, int tensor,
                   const std::function<Expr(const std::vector<Index>&)>& replacement) {
  return rewrite(expr, [&](const Expr& node) {
    return node->kind == Node::Kind::load && node->tensor == tensor ? replacement(node->indices) : nullptr;
  });
}

Expr with_accumulator(const Expr& epilogue, const Expr& value) {
  if (!epilogue) return value;
  return rewrite(epilogue,
                 [&](const Expr& node) { return node->kind == Node::Kind::accumulator ? value : nullptr; });
}

}  // namespace hone
