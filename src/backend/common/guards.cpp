#include "backend/common/guards.h"

#include <set>

namespace hone {
namespace {

constexpr double max_enumerated_points = 20'000;
constexpr size_t max_patterns = 10;

/// How many of the nest's loops must have begun before the condition has a value.
int depth_of(const Condition& condition, const Nest& nest) {
  int depth = count_of(nest.loops);
  while (depth > nest.accumulate_depth && !condition.value.uses(nest.loops[depth - 1].counter.id)) --depth;
  return depth;
}

/// Adds the condition as it reads at each offset in the tile. Says whether there is more than one.
bool add_instances(const Condition& condition, const Nest& nest, const TileShape& shape,
                   std::set<Condition>& tests) {
  std::vector<Var> offsets;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (condition.value.uses(nest.axes[axis].offset.id))
      offsets.push_back({nest.axes[axis].offset.id, shape[axis]});
  }
  TilePoint point{std::vector<i64>(shape.size())};
  for_each_point(offsets, [&](const auto& value_of) {
    for (size_t axis = 0; axis < shape.size(); ++axis) point.offsets[axis] = value_of(nest.axes[axis].offset.id);
    Condition instance{at_lane(condition.value, nest, point, 0), condition.equality};
    if (!instance.decided()) tests.insert(std::move(instance));
  });
  return !offsets.empty();
}

/// Tests that share no variable vary independently, so their patterns can be listed apart.
std::vector<std::vector<Condition>> independent_sets(const std::set<Condition>& tests) {
  std::vector<std::vector<Condition>> sets;
  for (const Condition& test : tests) {
    std::vector<Var> vars;
    collect_vars(test.value, vars);
    std::vector<Condition> merged{test};
    std::erase_if(sets, [&](const std::vector<Condition>& set) {
      const bool related = std::ranges::any_of(set, [&](const Condition& other) {
        return std::ranges::any_of(vars, [&](const Var& var) { return other.value.uses(var.id); });
      });
      if (related) merged.insert(merged.begin(), set.begin(), set.end());
      return related;
    });
    sets.push_back(std::move(merged));
  }
  return sets;
}

/// The positions along one axis at which this version of the tile, full or tail, can run.
struct Reach {
  Index room;  ///< What is left of the axis from the tile's start.
  Interval allowed;
};

std::vector<Reach> reaches_of(const Nest& nest, const TileShape& shape, int depth, const std::vector<Var>& vars) {
  std::vector<Reach> reaches;
  for (int axis = 0; axis < count_of(shape); ++axis) {
    const NestAxis& side = nest.axes[axis];
    const Index position = nest.position(axis, count_of(nest.loops));
    const auto is_listed = [&](const Index& index) {
      bool listed = true;
      index.for_each_var(
          [&](const Var& var) { listed = listed && std::ranges::find(vars, var.id, &Var::id) != vars.end(); });
      return listed;
    };
    const std::vector<Index> ends = side.ends();
    if (ends.size() > 1 || !is_listed(ends[0])) continue;
    // With a limit, any number of the last vector's lanes may be in use.
    const bool size_settled = position == nest.position(axis, depth) && !(side.limit && axis == nest.vector_axis);
    const i64 least = size_settled ? shape[axis] : 1;
    // Counters outside `vars` are taken as 0, which gives only a lower bound on the position.
    const bool is_exact = is_listed(position) && shape[axis] < side.tile() && (size_settled || !side.limit);
    reaches.push_back({ends[0] - position, {least, is_exact ? least : INT64_MAX}});
  }
  return reaches;
}

std::vector<std::vector<bool>> patterns_of(const std::vector<Condition>& tests, const Nest& nest,
                                           const TileShape& shape, int depth) {
  std::vector<Var> vars;
  for (const Condition& test : tests) collect_vars(test.value, vars);
  double points = 1;
  for (const Var& var : vars) points *= static_cast<double>(var.extent - var.low);
  if (points > max_enumerated_points) return {};

  const std::vector<Reach> reaches = reaches_of(nest, shape, depth, vars);
  std::set<std::vector<bool>> patterns;
  std::vector<bool> answers(tests.size());
  for_each_point(vars, [&](const auto& value_of) {
    if (patterns.size() > max_patterns) return;
    for (const auto& [room, allowed] : reaches) {
      const i64 at = room.evaluate(value_of);
      if (at < allowed.low || at > allowed.high) return;
    }
    for (size_t i = 0; i < tests.size(); ++i) answers[i] = tests[i].holds_for(tests[i].value.evaluate(value_of));
    patterns.insert(answers);
  });
  if (patterns.size() > max_patterns) return {};
  return {patterns.begin(), patterns.end()};
}

bool never_holds(const Node& guard, const Nest& nest, const TilePoint& point, const Facts& facts) {
  for (int lane = 0; lane < point.lanes; ++lane) {
    if (guard_holds(guard, nest, point, lane, facts) != false) return false;
  }
  return true;
}

bool is_neutral(const Expr& expr, const Expr& identity, const Nest& nest, const TilePoint& point,
                const Facts& facts) {
  const auto neutral = [&](const Expr& arg) { return is_neutral(arg, identity, nest, point, facts); };
  const bool in_sum = nest.reducer == Reducer::sum;
  if (expr->kind == Node::Kind::guarded) {
    return neutral(expr->args[1]) && (neutral(expr->args[0]) || never_holds(*expr, nest, point, facts));
  }
  if (in_sum && (expr->op == Op::mul || expr->kind == Node::Kind::dot || expr->kind == Node::Kind::cast))
    return std::ranges::any_of(expr->args, neutral);
  return in_sum ? is_zero(expr) : same_constant(expr, identity);
}

}  // namespace

std::vector<GuardGroup> guard_groups(const Nest& nest, const TileShape& shape, int depth) {
  if (nest.border == Border::predicate) return {};
  std::set<Condition> tests;
  bool varies_in_tile = false;
  for_each_node(nest.value, [&](const Node& node) {
    for (const Condition& condition : node.conditions) {
      // The bounds of the loops settle a mask.
      if (contains(nest.mask.conditions, condition)) continue;
      if (depth_of(condition, nest) == depth && add_instances(condition, nest, shape, tests)) varies_in_tile = true;
    }
  });

  std::vector<GuardGroup> groups;
  GuardGroup unlisted;
  // A guard that is uniform over a reduction's tile mostly just skips the tile, so it needs no second version.
  const bool list_patterns =
      nest.border == Border::specialize || (!varies_in_tile && nest.reducer != Reducer::none);
  for (std::vector<Condition>& set : independent_sets(tests)) {
    auto patterns = list_patterns ? patterns_of(set, nest, shape, depth) : std::vector<std::vector<bool>>();
    if (patterns.empty()) {
      unlisted.tests.insert(unlisted.tests.end(), set.begin(), set.end());
    } else {
      groups.push_back({std::move(set), std::move(patterns)});
    }
  }
  if (!unlisted.tests.empty()) groups.push_back(std::move(unlisted));
  return groups;
}

Facts holding_throughout(const std::vector<Condition>& conditions, const Nest& nest, const TileShape& shape) {
  std::set<Condition> tests;
  for (const Condition& condition : conditions) add_instances(condition, nest, shape, tests);
  Facts facts;
  for (const Condition& test : tests) facts[test] = true;
  return facts;
}

std::optional<bool> guard_holds(const Node& guard, const Nest& nest, const TilePoint& point, int lane,
                                const Facts& facts, std::vector<const Condition*>* open) {
  std::optional<bool> all = true;
  for (const Condition& condition : guard.conditions) {
    const Condition instance{at_lane(condition.value, nest, point, lane), condition.equality};
    const auto fact = facts.find(instance);
    const std::optional<bool> answer = fact == facts.end() ? instance.decided() : fact->second;
    if (answer == false) {
      all = false;
      if (!open) break;
    }
    if (!answer && all == true) all = std::nullopt;
    if (answer != true && open && !contains(*open, &condition)) open->push_back(&condition);
  }
  return all;
}

bool adds_nothing(const Nest& nest, const TilePoint& point, const Facts& facts) {
  return is_neutral(nest.value, identity_of(nest.reducer, nest.value->type), nest, point, facts);
}

}  // namespace hone
