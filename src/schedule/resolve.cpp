// Lowers a schedule to a loop tree. Each stage becomes a loop nest around one register tile, with its indices
// rewritten in terms of loop counters. Stages placed by `compute_at` are hung inside their parents' loops, packed
// operands get copy nests, and every buffer gets an offset. What depends only on weights goes to a part that runs
// once, ahead of time. GPU schedules become launches instead (launch.cpp).

#include "schedule/block_dot.h"
#include "schedule/packing.h"
#include "schedule/primitives.h"

namespace hone {
namespace {

constexpr i64 cache_line = 64;
/// Below this, a second thread saves less than it costs to move the copy between caches.
constexpr i64 parallel_copy_bytes = 16 << 10;

/// Puts a stage's expressions in terms of loop counters, tile offsets and buffers.
class Localizer {
 public:
  Localizer(const Schedule& schedule, int tensor)
      : schedule_(schedule), stage_(schedule.stages[tensor]), values_(axis_values(stage_, tensor)) {}

  Expr operator()(const Expr& expr) const {
    const Expr placed = stage_.parent < 0 ? substitute(expr, values_) : over_box(expr);
    return in_storage(rewrite(
        placed, [&](const Expr& node) { return node->kind == Node::Kind::load ? within_box(*node) : nullptr; }));
  }

  std::vector<Condition> operator()(std::vector<Condition> conditions) const {
    for (Condition& each : conditions)
      each.value = each.value.substitute([&](const Var& var) { return values_[var.id]; });
    return conditions;
  }

  Expr result(int tensor) const {
    if (is_scatter(stage_.body)) return (*this)(stage_.body->args[0]);
    if (stage_.parent < 0) return in_storage(substitute(make_load(stage_.type, tensor, stage_.element), values_));
    const auto in_box = [&](int dim) { return values_[dim] - stage_.axes[dim].origin; };
    return make_load(stage_.type, tensor, mapped(numbers_below(count_of(stage_.shape)), in_box));
  }

 private:
  Expr in_storage(const Expr& expr) const {
    return renumber_reads(expr, [&](int tensor) { return schedule_.storage_of(tensor); });
  }

  /// A `compute_at` stage always computes its whole region, which may stick out of the tensor. Nothing uses those
  /// elements, but their reads are guarded so that they stay in bounds.
  Expr over_box(const Expr& expr) const {
    return rewrite(expr, [&](const Expr& node) -> Expr {
      if (node->kind == Node::Kind::index) return substitute(node, values_);
      if (!is_read(*node) && node->kind != Node::Kind::guarded) return nullptr;
      std::vector<Condition> conditions;
      for (int dim = 0; dim < count_of(stage_.shape); ++dim) {
        if (!uses_var(node, dim)) continue;
        const Interval origin = stage_.axes[dim].origin.bounds();
        const i64 last = stage_.shape[dim] - 1;
        if (origin.low < 0) conditions.push_back({values_[dim]});
        // An axis that varies ends with its dimension.
        if (!stage_.axes[dim].varying_length && origin.high + stage_.axes[dim].extent - 1 > last)
          conditions.push_back({last - values_[dim]});
      }
      return make_guarded(std::move(conditions), substitute(node, values_), make_integer(node->type, 0));
    });
  }

  Expr within_box(const Node& load) const {
    const Stage& producer = schedule_.stages[load.tensor];
    if (producer.parent < 0) return nullptr;
    std::vector<Index> indices = load.indices;
    for (size_t dim = 0; dim < indices.size(); ++dim) indices[dim].add(producer.axes[dim].origin, -1);
    return make_load(load.type, load.tensor, std::move(indices));
  }

  const Schedule& schedule_;
  const Stage& stage_;
  std::vector<Index> values_;
};

class Resolver {
 public:
  Resolver(const Schedule& schedule, LoopTree& tree)
      : schedule_(schedule), order_(schedule.order()), tree_(tree), nest_of_(schedule.stages.size(), -1) {}

  Rejection run() {
    tree_ = {.tensor_bytes = schedule_.tensor_bytes, .sizes = schedule_.sizes, .anchor = schedule_.anchor};
    add_buffers();
    if (is_for_gpu(schedule_)) {
      const auto needs_cpu = [&](int tensor) {
        const Stage& stage = schedule_.stages[tensor];
        return has_node(stage.body, Node::Kind::dot) || is_scatter(stage.body) || stage.recurrence >= 0;
      };
      return std::ranges::any_of(order_, needs_cpu) ? Rejection::wrong_target : resolve_launches(schedule_, tree_);
    }
    for (const int tensor : order_) add_nest(tensor);
    for (const int tensor : order_) {
      if (const int parent = schedule_.stages[tensor].parent; parent >= 0)
        attach(nest_of_[tensor], nest_of_[parent]);
    }
    for (const int tensor : order_) {
      const int first_pack = count_of(nests());
      if (const Rejection verdict = add_packs(tensor); verdict != Rejection::none) return verdict;
      for (const int input : schedule_.stages[tensor].prefetched_inputs) {
        add_row_prefetches(tree_, nests()[nest_of_[tensor]], input);
        for (Nest& copy : std::span(nests()).subspan(first_pack)) add_row_prefetches(tree_, copy, input);
      }
      const std::vector<StageAxis>& axes = schedule_.stages[tensor].axes;
      for (int axis = 0; axis < count_of(axes); ++axis) {
        if (axes[axis].is_within_dot) unroll_dots(nests()[nest_of_[tensor]], axis);
      }
      if (schedule_.stages[tensor].parent < 0) add_outermost(nest_of_[tensor]);
    }
    for (Nest& nest : nests()) {
      if (!has_node(nest.value, Node::Kind::guarded)) nest.border = Border::predicate;
      if (nest.parent >= 0) continue;
      nest.runs = static_cast<double>(value_at(nest.steps, schedule_.anchor));
      count_runs(nest);
    }
    place_buffers();
    if (!schedule_.sizes.empty()) tree_.weights_layout = weights_layout();
    return Rejection::none;
  }

 private:
  std::vector<Nest>& nests() { return tree_.cpu().nests; }

  void add_buffers() {
    for (const Stage& stage : schedule_.stages) {
      Buffer& buffer = tree_.buffers.emplace_back(Buffer{stage.name, stage.type, stage.shape});
      buffer.set_lengths(stage.lengths);
      if (stage.role == Role::input || stage.role == Role::weight) buffer.argument = tree_.argument_count++;
      if (stage.role != Role::intermediate && stage.role != Role::state) buffer.storage = Storage::argument;
    }
    for (size_t tensor = 0; tensor < schedule_.stages.size(); ++tensor) {
      if (schedule_.stages[tensor].role == Role::output) tree_.buffers[tensor].argument = tree_.argument_count++;
    }

    for (const int tensor : order_) {
      const Stage& stage = schedule_.stages[tensor];
      if (stage.role == Role::output || stage.storage >= 0) continue;
      Buffer& buffer = tree_.buffers[tensor];

      buffer.storage = schedule_.is_known_ahead_of_time(tensor) ? Storage::prepacked : Storage::workspace;
      if (stage.parent < 0) continue;
      buffer.storage = Storage::local;
      Lengths lengths;
      for (size_t dim = 0; dim < buffer.shape.size(); ++dim) {
        const StageAxis& axis = stage.axes[dim];
        lengths.push_back(axis.origin == Index(0) && axis.extent == stage.shape[dim] ? axis.length() : axis.extent);
        buffer.shape[dim] = axis.extent;
      }
      buffer.set_lengths(lengths);
    }
  }

  void add_nest(int tensor) {
    const Stage& stage = schedule_.stages[tensor];
    const Localizer localize(schedule_, tensor);
    Nest nest{.accumulate_depth = stage.accumulate_depth(),
              .lanes = stage.lanes,
              .border = stage.border,
              .chunks_per_thread = stage.chunks_per_thread,
              .reducer = stage.reducer,
              .value = localize(
                  without_unread_guards(schedule_, is_scatter(stage.body) ? stage.body->args[1] : stage.body)),
              .epilogue = localize(without_unread_guards(schedule_, stage.epilogue)),
              .result = localize.result(tensor),
              .read_where = localize(conditions_of_reading(stage)),
              .recurrence = stage.recurrence,
              .steps = stage.steps,
              .depth = stage.depth};
    if (stage.border == Border::skip) {
      const auto [conditions, weight] = mask_of_terms(stage);
      nest.mask = {localize(conditions), localize(weight)};
    }
    for (int at = 0; at < count_of(stage.axes); ++at) {
      const StageAxis& axis = stage.axes[at];
      nest.axes.push_back({axis.name, axis.reduce, axis.extent, 0, {offset_id(tensor, at), axis.register_tile()}});
      if (axis.varying_length) nest.axes.back().limit = *axis.varying_length - axis.origin;
      if (axis.varying_length) nest.axes.back().usual_length = axis.usual_length();
      if (at == stage.vector_axis && axis.register_tile() > 1) nest.vector_axis = at;
    }
    for (int at = 0; at < count_of(stage.loops); ++at) {
      const Loop& loop = stage.loops[at];
      nest.loops.push_back({{counter_id(tensor, at), loop.trips}, loop.axis, loop.step, loop.parallel});
    }
    if (stage.has_partial_results()) {
      const bool fits_tensor = stage.body->type == stage.type;
      nest.partial = fits_tensor && !stage.cache_write ? nest.result : add_write_cache(stage, nest);
    }
    nest_of_[tensor] = count_of(nests());
    nests().push_back(std::move(nest));
  }

  Expr add_write_cache(const Stage& stage, const Nest& nest) {
    std::vector<Var> vars;
    bool inside_reduction = false;
    for (const NestLoop& loop : nest.loops) {
      inside_reduction = inside_reduction || nest.axes[loop.axis].reduce;
      if (inside_reduction && !nest.axes[loop.axis].reduce) vars.push_back(loop.counter);
    }
    for (const bool vector : {false, true}) {
      for (int at = 0; at < count_of(nest.axes); ++at) {
        const NestAxis& axis = nest.axes[at];
        if (!axis.reduce && axis.tile() > 1 && vector == (at == nest.vector_axis)) vars.push_back(axis.offset);
      }
    }
    return add_dense_buffer(tree_, stage.name + ".partial", stage.body->type, Storage::local, nest, vars);
  }

  void attach(int child, int parent) {
    nests()[child].parent = parent;
    nests()[parent].children.push_back(child);
  }

  bool can_pack(int tensor, const Expr& operand, int depth) const {
    const Stage& source = schedule_.stages[load_of(operand).tensor];
    if (depth != hoisted_depth) return source.parent != tensor || source.depth <= depth;
    // Only a recurrence's own stages have their copies made again at each step.
    return source.parent < 0 && (schedule_.stages[tensor].recurrence >= 0 || !uses_var(operand, step_id));
  }

  /// Of the nests around this one, the innermost with a loop that the operand depends on, and the depth just inside
  /// that loop. The nest is -1 if there is none.
  std::pair<int, int> outermost_place(int reader, const Expr& operand) {
    for (int at = nests()[reader].parent; at >= 0; at = nests()[at].parent) {
      for (int depth = count_of(nests()[at].loops); depth > 0; --depth) {
        if (uses_var(operand, nests()[at].loops[depth - 1].counter.id)) return {at, depth};
      }
    }
    return {-1, 0};
  }

  Rejection add_packs(int tensor) {
    const Stage& stage = schedule_.stages[tensor];
    if (stage.packs.empty()) return Rejection::none;
    const std::vector<Expr> operands = operands_of(stage.body);
    const Localizer localize(schedule_, tensor);
    const int reader = nest_of_[tensor];
    for (const auto& [position, depth, prefetched, is_for_each_call] : stage.packs) {
      const Expr operand = localize(operands[position]);
      if (operands_of(operand) != std::vector{operand} || !can_pack(tensor, operand, depth)) {
        return Rejection::operand_unavailable;
      }
      const auto [parent, parent_depth] =
          depth == hoisted_depth ? outermost_place(reader, operand) : std::pair(reader, depth);
      const bool in_panels = parent < 0 && schedule_.packs_in_panels(tensor, operands[position]);
      const bool is_known = schedule_.sizes.empty() ? !is_for_each_call && !uses_var(operand, step_id) &&
                                                          schedule_.is_known_ahead_of_time(load_of(operand).tensor)
                                                    : in_panels;
      const Storage storage = parent >= 0 ? Storage::local : is_known ? Storage::prepacked : Storage::workspace;
      Nest copy = make_pack_nest(tree_, nests()[reader], operand, std::max(depth, 0), storage);
      if (!is_known) std::tie(copy.recurrence, copy.steps) = std::pair(stage.recurrence, stage.steps);
      if (in_panels) append_all(panels_, lay_out_in_panels(tree_, copy, schedule_, tensor, operands[position]));
      Expr& value = nests()[reader].value;
      value = rewrite(value, [&](const Expr& node) { return same_operand(node, operand) ? copy.result : nullptr; });
      if (prefetched) add_prefetches(tree_, nests()[reader], *copy.result);
      arrange_copy(tree_, copy);

      const int added = count_of(nests());
      copy.depth = parent_depth;
      if (parent < 0 && tree_.root_of(nests()[reader]).chunks_per_thread > 0) share_among_threads(copy);
      nests().push_back(std::move(copy));
      parent < 0 ? add_outermost(added) : attach(added, parent);
      // The reader may be another child at the same depth.
      if (parent >= 0 && parent != reader)
        std::ranges::rotate(nests()[parent].children, nests()[parent].children.end() - 1);
    }
    return Rejection::none;
  }

  void share_among_threads(Nest& copy) const {
    if (tree_.buffers[copy.result->tensor].bytes() < parallel_copy_bytes) return;
    i64 tasks = 1;
    for (NestLoop& loop : copy.loops) {
      if (tasks >= 64) break;
      loop.parallel = true;
      tasks *= loop.counter.extent;
      copy.chunks_per_thread = 1;
    }
  }

  void add_outermost(int index) {
    Nest& nest = nests()[index];
    nest.is_ahead_of_time = tree_.buffers[nest.result->tensor].storage == Storage::prepacked;
    (nest.is_ahead_of_time ? tree_.cpu().prepare : tree_.cpu().phases).push_back(index);
    if (!nest.is_ahead_of_time) return;
    nest.chunks_per_thread = 0;
    for (NestLoop& loop : nest.loops) loop.parallel = false;
  }

  void count_runs(const Nest& nest) {
    for (const int index : nest.children) {
      Nest& child = nests()[index];
      child.runs = nest.runs * nest.iterations(child.depth);
      for (int at = 0; child.is_pack && at < count_of(child.axes); ++at) {
        const auto loop = std::ranges::find(child.loops, at, &NestLoop::axis);
        if (loop == child.loops.end() || child.axes[at].start.is_constant()) continue;
        const i64 extent = child.axes[at].extent;
        child.runs *=
            static_cast<double>(extent) / static_cast<double>(round_up(extent, loop->step * loop->counter.extent));
      }
      count_runs(child);
    }
  }

  u64 weights_layout() const {
    Words words = panels_;
    for (int id = 0; id < count_of(tree_.buffers); ++id) {
      const Buffer& buffer = tree_.buffers[id];
      if (buffer.storage == Storage::prepacked)
        words.insert(words.end(), {buffer.offset, buffer.bytes(), buffer.argument});
      if (!is_position(id, schedule_.stages) || !schedule_.stages[id].body || !schedule_.is_known_ahead_of_time(id))
        continue;
      const Stage& stage = schedule_.stages[id];
      for (const Expr& expr : {stage.body, stage.epilogue}) append_to(words, expr);
      for (const Index& index : stage.element) index.append_to(words);
    }
    return hash_of(words);
  }

  void place_buffers() {
    // Phases run one after another, so their local buffers can share memory.
    std::vector<i64> local_used(nests().size());
    std::vector<bool> is_read_in_calls(tree_.buffers.size());
    const auto place = [](Buffer& buffer, i64& used) {
      buffer.offset = used;
      used = checked_add(used, round_up(buffer.bytes(), cache_line));
    };
    for (const Nest& nest : nests()) {
      i64& used = local_used[&tree_.root_of(nest) - nests().data()];
      for (const Expr& place_written : {nest.result, nest.partial == nest.result ? nullptr : nest.partial}) {
        if (place_written && tree_.buffers[place_written->tensor].storage == Storage::local) {
          place(tree_.buffers[place_written->tensor], used);
        }
      }
      tree_.local_bytes = std::max(tree_.local_bytes, used);
      if (tree_.runs_ahead_of_time(nest)) continue;
      for (const Expr& expr : {nest.value, nest.epilogue}) {
        for (const int id : tensors_read(expr)) {
          is_read_in_calls[id] = true;
          if (is_position(id, schedule_.stages) && schedule_.stages[id].role == Role::weight)
            tree_.buffers[id].storage = Storage::prepacked;
        }
      }
    }
    for (size_t id = 0; Buffer & buffer : tree_.buffers) {
      // What is only a step on the way to a packed weight is not kept.
      if (!is_read_in_calls[id++] && buffer.storage == Storage::prepacked) buffer.storage = Storage::workspace;
      if (buffer.storage == Storage::prepacked) place(buffer, tree_.prepacked_bytes);
      if (buffer.storage == Storage::workspace) place(buffer, tree_.intermediate_bytes);
    }
  }

  const Schedule& schedule_;
  std::vector<int> order_;
  LoopTree& tree_;
  std::vector<int> nest_of_;
  Words panels_;  ///< What the operands that are packed in panels hold.
};

}  // namespace

Rejection resolve(const Schedule& schedule, LoopTree& tree) { return Resolver(schedule, tree).run(); }

}  // namespace hone
