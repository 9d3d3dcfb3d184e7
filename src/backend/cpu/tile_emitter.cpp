// Emits the body of a register tile. The tile is unrolled into points, each one vector wide. A subexpression is
// emitted once for each position on the axes that it depends on, which gives a GEMM its reuse: a 6 x 4 tile has 6
// broadcasts and 4 loads for 24 multiply-adds.
#include "backend/cpu/tile_emitter.h"

#include "backend/cpu/dot.h"
#include "backend/cpu/interleave.h"
#include "backend/cpu/operations.h"

namespace hone::codegen {
namespace {

/// With AVX2, a GELU after a short sum gained up to this many. With AVX-512 the number hardly matters.
constexpr size_t interleaved_points = 6;

bool is_sum_of_dots(const Node& node) {
  return node.kind == Node::Kind::dot || (node.op == Op::add && is_sum_of_dots(*node.args[0]));
}

}  // namespace

TileEmitter::AxisSet TileEmitter::axes_of(const Index& index) const {
  AxisSet axes = 0;
  for (size_t axis = 0; axis < nest_.axes.size(); ++axis) {
    if (index.uses(nest_.axes[axis].offset.id)) axes |= AxisSet{1} << axis;
  }
  return axes;
}

TileEmitter::AxisSet TileEmitter::axes_of(const Node& node) {
  if (const auto known = axes_.find(&node); known != axes_.end()) return known->second;
  AxisSet axes = node.kind == Node::Kind::accumulator ? ~AxisSet{0} : 0;
  for (const Index& index : node.indices) axes |= axes_of(index);
  for (const Condition& condition : node.conditions) axes |= axes_of(condition.value);
  for (const Expr& arg : node.args) axes |= axes_of(*arg);
  return axes_[&node] = axes;
}

Access TileEmitter::access(const Node& load, const TilePoint& point) {
  auto [address, is_new] = addresses_.try_emplace(&load);
  if (is_new) address->second = env_.tree.address_of(load);
  return {load.tensor, at_point(address->second, nest_, point), point.lanes, env_.live_lanes(point)};
}

Value* TileEmitter::evaluate(const Expr& expr, const TilePoint& point, Value* result) {
  return visit(expr, {point, result});
}

void TileEmitter::store(const Expr& place, const TilePoint& point, Value* value) {
  if (place->kind == Node::Kind::load) return memory_.store(access(*place, point), value);
  memory_.store_displaced(access(*place, point), displacement(*place, {point, nullptr}), value);
}

void TileEmitter::store_all(const Expr& place, const Expr& value, std::span<const TilePoint> points,
                            std::span<Value* const> results) {
  const bool is_long = any_node(value, [](const Node& node) { return is_transcendental(node.op); });
  const size_t together = is_long && place->kind == Node::Kind::load ? interleaved_points : 1;
  for (size_t first = 0; first < points.size(); first += together) {
    std::vector<Value*> values;
    const auto evaluate_group = [&] {
      for (size_t at = first; at < std::min(first + together, points.size()); ++at)
        values.push_back(evaluate(value, points[at], results.empty() ? nullptr : results[at]));
    };
    together > 1 ? emit_interleaved(b_, evaluate_group) : evaluate_group();
    for (size_t at = 0; at < values.size(); ++at) store(place, points[first + at], values[at]);
  }
}

void TileEmitter::prefetch(const Expr& place, const TilePoint& point) {
  memory_.prefetch(place->tensor, access(*place, {point.offsets}).address);
}

Value* TileEmitter::visit(const Expr& expr, const Context& context) {
  if (context.enabled) return compute(*expr, context);
  std::vector<i64> offsets;
  const AxisSet axes = axes_of(*expr);
  for (size_t axis = 0; axis < nest_.axes.size(); ++axis) {
    if ((axes >> axis & 1) != 0) offsets.push_back(context.point.offsets[axis]);
  }
  Value*& known = values_[{expr.get(), std::move(offsets)}];
  if (!known) known = compute(*expr, context);
  return known;
}

Value* TileEmitter::compute(const Node& node, const Context& context) {
  const auto index_value = [&](const Node& index) {
    return env_.emit(at_point(index.indices[0], nest_, context.point), width_for(context.point.lanes));
  };
  switch (node.kind) {
    case Node::Kind::constant: return emit_constant(b_, node);
    case Node::Kind::accumulator: return context.result;
    case Node::Kind::index: return emit_cast(b_, Type::i64, Type::i64, index_value(node));
    case Node::Kind::load: return load(node, context);
    case Node::Kind::gather: return gather(node, context);
    case Node::Kind::guarded: return guarded(node, context);
    case Node::Kind::word: return word(node, context);
    case Node::Kind::dot: return sum_of_dots(node, context);
    case Node::Kind::cast: {
      // An index may come as i32 lanes, which convert far faster than i64 ones.
      const Expr& from = node.args[0];
      return emit_cast(b_, from->type, node.type,
                       from->kind == Node::Kind::index ? index_value(*from) : visit(from, context));
    }
    case Node::Kind::scatter: throw std::logic_error("a nest has a scatter's place as its result");
    case Node::Kind::operation: break;
  }
  if (is_sum_of_dots(node)) return sum_of_dots(node, context);
  llvm::SmallVector<Value*, 3> args;
  for (const Expr& arg : node.args) args.push_back(visit(arg, context));
  if (is_rounded_product(node)) return emit_rounded_product(b_, node.type, args[0], args[1]);
  if (Value* quotient = node.op == Op::mul ? emit_product_with_sigmoid(b_, args[0], args[1]) : nullptr)
    return quotient;
  return emit_operation(b_, node.op, node.args.back()->type, std::move(args));
}

/// The dots of a block accumulate in one register, which starts with any other terms.
Value* TileEmitter::sum_of_dots(const Node& node, const Context& context) {
  const Node* dot = nullptr;
  std::vector<WordPair> pairs;
  Value* others = nullptr;
  const std::function<void(const Node&)> collect = [&](const Node& term) {
    if (term.kind == Node::Kind::dot) {
      dot = &term;
      return pairs.push_back({visit(term.args[0], context), visit(term.args[1], context)});
    }
    for (const Expr& arg : term.args) {
      if (is_sum_of_dots(*arg)) {
        collect(*arg);
      } else {
        others =
            others ? emit_operation(b_, Op::add, node.type, {others, visit(arg, context)}) : visit(arg, context);
      }
    }
  };
  collect(node);
  return emit_dots(b_, env_.target, *dot, others, std::move(pairs));
}

const Node* TileEmitter::certain_load(const Node& node, const TilePoint& point) const {
  if (node.kind != Node::Kind::guarded) return node.kind == Node::Kind::load ? &node : nullptr;
  for (int lane = 0; lane < point.lanes; ++lane) {
    if (guard_holds(node, nest_, point, lane, facts_) != true) return nullptr;
  }
  return certain_load(*node.args[0], point);
}

Value* TileEmitter::word(const Node& node, const Context& context) {
  const int group = count_of(node.args);
  const Node* first = certain_load(*node.args[0], context.point);
  bool is_run =
      first && !env_.live_lanes(context.point) && (!context.enabled || Builder::width_of(context.enabled) == 1);
  const Access start = is_run ? access(*first, context.point) : Access();
  for (int part = 1; part < group && is_run; ++part) {
    const Node* next = certain_load(*node.args[part], context.point);
    is_run = next && next->tensor == first->tensor && access(*next, context.point).address == start.address + part;
  }
  if (is_run && (start.lanes == 1 || start.address.stride_of(lane_id) == group)) {
    const Index address =
        start.address.substitute([](const Var& var) { return var.id == lane_id ? Index() : Index(var); });
    const int count = group * start.lanes;
    return emit_word_of_run(b_, node,
                            memory_.load({start.buffer, address + Var{lane_id, count}, count}, context.enabled));
  }
  llvm::SmallVector<Value*> parts;
  for (const Expr& part : node.args) parts.push_back(visit(part, context));
  return emit_word(b_, node, parts);
}

Value* TileEmitter::guarded(const Node& node, const Context& context) {
  const TilePoint& point = context.point;
  const int width = width_for(point.lanes);
  Context inner = context;
  AxisSet tested_axes = 0;
  for (const Condition& condition : node.conditions) tested_axes |= axes_of(condition.value);
  inner.guarded_axes |= tested_axes;
  const bool by_lane = point.lanes > 1 && (tested_axes >> nest_.vector_axis & 1) != 0;

  std::vector<const Condition*> open;
  llvm::SmallVector<llvm::Constant*> known_lanes(width, b_.getFalse());
  int holding = 0;
  int failing = 0;
  const int lanes = by_lane ? point.lanes : 1;
  for (int lane = 0; lane < lanes; ++lane) {
    const std::optional<bool> holds = guard_holds(node, nest_, point, lane, facts_, &open);
    known_lanes[lane] = b_.getInt1(holds == true);
    holding += holds == true ? 1 : 0;
    failing += holds == false ? 1 : 0;
  }
  if (holding == lanes) return visit(node.args[0], inner);
  if (failing == lanes) return visit(node.args[1], context);

  const auto both = [&](Value* a, Value* b) {
    return a ? emit_operation(b_, Op::logical_and, Type::boolean, {a, b}) : b;
  };
  Value* holds = nullptr;
  if (holding + failing == lanes) {
    holds = llvm::ConstantVector::get(known_lanes);
  } else {
    for (const Condition* condition : open) {
      holds =
          both(holds, env_.emit(Condition{at_point(condition->value, nest_, point), condition->equality}, width));
    }
  }
  inner.enabled = both(context.enabled, holds);
  Value* value = visit(node.args[0], inner);
  const bool zero_already = node.args[0]->kind == Node::Kind::load &&
                            same_constant(node.args[1], make_integer(node.type, 0)) &&
                            Builder::width_of(value) >= Builder::width_of(holds);
  return zero_already ? value
                      : emit_operation(b_, Op::select, node.type, {holds, value, visit(node.args[1], context)});
}

Value* TileEmitter::displacement(const Node& gather, const Context& context) {
  Expr& elements = displacements_[&gather];
  if (!elements) elements = displacement_of(gather, env_.tree.buffers[gather.tensor].lengths());
  return visit(elements, context);
}

Value* TileEmitter::gather(const Node& node, const Context& context) {
  return memory_.load_displaced(access(node, context.point), displacement(node, context), context.enabled);
}

Value* TileEmitter::load(const Node& node, const Context& context) {
  const TilePoint& point = context.point;
  const Access wanted = access(node, point);
  const std::optional<Index> stride = wanted.address.slope_of(lane_id);
  if (!context.enabled && b_.options.can.moves_lanes && point.lanes == width_for(point.lanes) && stride &&
      (!stride->is_constant() || std::abs(stride->constant()) >= point.lanes)) {
    for (int axis = 0; axis < count_of(shape_); ++axis) {
      const i64 column = point.offsets[axis] % point.lanes;
      if ((context.guarded_axes >> axis & 1) == 0 && point.offsets[axis] - column + point.lanes <= shape_[axis] &&
          addresses_[&node].stride_of(nest_.axes[axis].offset.id) == 1) {
        return memory_.load_column(wanted, static_cast<int>(column));
      }
    }
  }
  return memory_.load(wanted, context.enabled);
}

}  // namespace hone::codegen
