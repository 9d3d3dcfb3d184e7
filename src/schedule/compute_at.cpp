#include "schedule/primitives.h"

namespace hone {
namespace {

/// The values from `low` to `low + length - 1`.
struct Range {
  Index low;
  i64 length = 1;
};

/// Covers what an index takes while the variables that are not fixed run through their values.
Range range_of(const Index& index, const std::function<bool(VarId)>& is_fixed) {
  Range sum{index.constant()};
  for (const Index::Term& term : index.terms()) {
    Range atom{0, term.bound};
    if (!term.dividend || term.kind == Index::Term::Kind::product) {
      bool stands_still = true;
      term.atom().for_each_var(
          [&](const Var& var) { stands_still = stands_still && (var.is_size() || is_fixed(var.id)); });
      const auto [low, high] = term.atom().bounds();
      atom = stands_still ? Range{term.atom()} : Range{low, high - low + 1};
    } else if (const Range inner = range_of(*term.dividend, is_fixed); term.kind == Index::Term::Kind::quotient) {
      atom.low = inner.low / term.bound;
      atom.length = ((inner.low % term.bound).bounds().high + inner.length - 1) / term.bound + 1;
    } else if (inner.length == 1) {
      atom = {inner.low % term.bound};
    }
    const i64 spread = checked_mul(term.coefficient, atom.length - 1);
    sum.low.add(atom.low, term.coefficient).add(std::min<i64>(spread, 0), 1);
    sum.length = checked_add(sum.length, std::abs(spread));
  }
  return sum;
}

Range unite(const Range& a, const Range& b, i64 extent) {
  const Index distance = b.low - a.low;
  if (!distance.is_constant()) return {0, extent};
  const i64 first = std::min<i64>(0, distance.constant());
  return {a.low + first, std::max(a.length, distance.constant() + b.length) - first};
}

Range trim(const Range& range, i64 extent) {
  if (!range.low.is_constant()) return range.length >= extent ? Range{0, extent} : range;
  const i64 first = std::clamp<i64>(range.low.constant(), 0, extent - 1);
  return {first, std::clamp(range.low.constant() + range.length, first + 1, extent) - first};
}

bool is_inside(const Schedule& schedule, int tensor, int parent, int depth) {
  for (int at = tensor; at >= 0; at = schedule.stages[at].parent) {
    if (schedule.stages[at].parent == parent) return schedule.stages[at].depth >= depth;
  }
  return tensor == parent;
}

std::vector<Range> box_read(const Schedule& schedule, int tensor, int parent, int depth) {
  const auto is_fixed = [&](VarId id) {
    if (owner_of(id) == parent) return id < counter_id(parent, depth);
    return !is_inside(schedule, owner_of(id), parent, 0);
  };
  const std::vector<i64>& shape = schedule.stages[tensor].shape;
  std::vector<Range> box;
  for (const int id : schedule.consumers_of(tensor)) {
    const Stage& consumer = schedule.stages[id];
    const std::vector<Index> values = axis_values(consumer, id);
    for (const Node* load : consumer.loads_of(tensor)) {
      for (size_t dim = 0; dim < shape.size(); ++dim) {
        Range range =
            range_of(load->indices[dim].substitute([&](const Var& axis) { return values[axis.id]; }), is_fixed);
        if (dim == box.size()) {
          box.push_back(std::move(range));
        } else {
          box[dim] = unite(box[dim], range, shape[dim]);
        }
      }
    }
  }
  for (size_t dim = 0; dim < box.size(); ++dim) box[dim] = trim(box[dim], shape[dim]);
  return box;
}

}  // namespace

bool can_compute_at(const Schedule& schedule, int tensor, int parent, int depth) {
  const Stage& stage = schedule.stages[tensor];
  if (stage.role != Role::intermediate || stage.is_stored_whole || stage.progress != Stage::Progress::fresh)
    return false;
  if (!schedule.stages[parent].body || depth < 1 || depth > schedule.stages[parent].accumulate_depth())
    return false;
  return std::ranges::all_of(schedule.consumers_of(tensor), [&](int id) {
    return !schedule.stages[id].has_fused_axes && is_inside(schedule, id, parent, depth);
  });
}

Rejection primitive::compute_at(Schedule& schedule, int tensor, i64 parent, i64 depth) {
  if (!is_position(parent, schedule.stages) || depth < 1 || depth > max_loops) return Rejection::bad_argument;
  Stage& stage = schedule.stages[tensor];
  if (stage.progress != Stage::Progress::fresh) return Rejection::out_of_order;
  if (!can_compute_at(schedule, tensor, static_cast<int>(parent), static_cast<int>(depth))) {
    return Rejection::consumer_elsewhere;
  }
  std::vector<Range> box = box_read(schedule, tensor, static_cast<int>(parent), static_cast<int>(depth));
  for (size_t dim = 0; dim < box.size(); ++dim) {
    stage.axes[dim].origin = std::move(box[dim].low);
    stage.axes[dim].extent = box[dim].length;
  }
  stage.parent = static_cast<int>(parent);
  stage.depth = static_cast<int>(depth);
  stage.progress = Stage::Progress::attached;
  stage.reset_loops();
  for (const int consumer : schedule.consumers_of(tensor)) {
    for (int at = consumer; at >= 0; at = schedule.stages[at].parent)
      schedule.stages[at].progress = Stage::Progress::ordered;
  }
  return Rejection::none;
}

}  // namespace hone
