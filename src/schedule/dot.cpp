#include "schedule/dot.h"

#include "schedule/primitives.h"

namespace hone {
namespace {

bool holds(Type type, Interval range) { return range.low >= lowest_of(type) && range.high <= highest_of(type); }

Interval range_of(const DotOperand& operand) {
  return {operand.limits.low + operand.offset, operand.limits.high + operand.offset};
}

/// The stored element that would make the operand equal `constant`, or null if there is none.
Expr read_giving(const DotOperand& operand, const Node& constant) {
  const Type type = operand.load->type;
  if (is_float(type))
    return make_real(type, constant.real)->real == constant.real ? make_real(type, constant.real) : nullptr;
  const Interval range = range_of(operand);
  if (constant.integer < range.low || constant.integer > range.high) return nullptr;
  return make_integer(type, constant.integer - operand.offset);
}

std::optional<DotOperand> read_operand(const Expr& expr) {
  const Op op = expr->op;
  const Node::Kind kind = expr->kind;
  if (kind == Node::Kind::load) {
    if (bytes_of(expr->type) > 2) return std::nullopt;
    return DotOperand{expr,
                      is_float(expr->type) ? Interval() : Interval{lowest_of(expr->type), highest_of(expr->type)}};
  }
  const bool has_constant = expr->args.size() == 2 && expr->args[1]->kind == Node::Kind::constant;
  if (kind != Node::Kind::cast &&
      !(has_constant && (kind == Node::Kind::guarded || op == Op::add || op == Op::sub || is_extremum(op))))
    return std::nullopt;
  std::optional<DotOperand> operand = read_operand(expr->args[0]);
  if (!operand || is_float(expr->type) != is_float(operand->load->type)) return std::nullopt;
  if (kind == Node::Kind::guarded) {
    const Expr filler = read_giving(*operand, *expr->args[1]);
    if (!filler || (operand->filler && !same_constant(filler, operand->filler))) return std::nullopt;
    operand->filler = filler;
    operand->conditions.insert(operand->conditions.end(), expr->conditions.begin(), expr->conditions.end());
    return operand;
  }
  if (is_float(expr->type)) return kind == Node::Kind::cast && expr->type == Type::f32 ? operand : std::nullopt;
  if (bytes_of(expr->type) > 4) return std::nullopt;
  if (is_extremum(op)) {
    const i64 limit = expr->args[1]->integer - operand->offset;
    auto& [low, high] = operand->limits;
    if (op == Op::max) low = std::max(low, limit);
    if (op == Op::min) high = std::min(high, limit);
    return low <= high && !operand->filler ? operand : std::nullopt;
  }
  if (kind != Node::Kind::cast) operand->offset += (op == Op::add ? 1 : -1) * expr->args[1]->integer;
  return holds(expr->type, range_of(*operand)) ? operand : std::nullopt;
}

bool fit_type(DotOperand& operand, Type wanted) {
  if (is_float(wanted) || is_float(operand.load->type)) return wanted == operand.load->type;
  const Interval range = range_of(operand);
  if (!holds(wanted, range)) operand.shift = lowest_of(wanted) - range.low;
  return range.high + operand.shift <= highest_of(wanted) && holds(wanted, {operand.shift, operand.shift});
}

bool fit_axis(DotOperand& operand, const Lengths& shape, const Var& axis, int group) {
  const std::vector<Index>& indices = operand.load->indices;
  const auto moves = [&](const Index& index) { return index.uses(axis.id); };
  const auto along = std::ranges::find_if(indices, moves);
  if (std::ranges::count_if(indices, moves) != 1 || along->stride_of(axis.id) != 1) return false;
  operand.dimension = static_cast<int>(along - indices.begin());
  const Index start = *along - axis;
  operand.slides = std::ranges::any_of(start.terms(), [&](auto& term) { return term.coefficient % group != 0; });

  const Expr zero = read_giving(operand, *make_integer(is_float(operand.load->type) ? Type::f32 : Type::i32, 0));
  operand.ends_in_zeros = start.is_constant() && zero && (!operand.filler || same_constant(operand.filler, zero));
  if (!operand.filler)
    operand.filler =
        zero ? zero : make_integer(operand.load->type, std::clamp<i64>(0, operand.limits.low, operand.limits.high));
  // The packed copy holds the padding, so the bounds checks move there.
  const std::vector<Condition> bounds = inside(indices, shape);
  std::erase_if(operand.conditions, [&](const Condition& each) { return contains(bounds, each); });
  return std::ranges::none_of(operand.conditions, [&](const Condition& each) { return moves(each.value); });
}

Expr within_limits(const DotOperand& operand, Expr part) {
  const Type type = part->type;
  if (is_float(type) || part->kind == Node::Kind::constant) return part;
  if (operand.limits.low > lowest_of(type)) part = make_op(Op::max, {part, make_integer(type, operand.limits.low)});
  if (operand.limits.high < highest_of(type))
    part = make_op(Op::min, {part, make_integer(type, operand.limits.high)});
  return part;
}

/// Adds the stage that packs an operand into 32-bit words, and gives a load of it. `grouped` is the unpacked axis.
Expr add_words(Schedule& schedule, const DotOperand& operand, Type type, const Var& grouped, const Index& word) {
  const int group = word_bytes / bytes_of(type);
  const Node& load = *operand.load;
  const Stage source = schedule.stages[load.tensor];
  std::vector<StageAxis> axes;
  std::vector<Index> read;
  std::vector<Index> origin;
  for (int dim = 0; dim < count_of(load.indices); ++dim) {
    const bool is_grouped = dim == operand.dimension;
    const Index start = is_grouped ? load.indices[dim] - grouped : load.indices[dim];
    const i64 low = start.bounds().low;
    const i64 spacing = is_grouped && !operand.slides ? group : 1;
    read.push_back((start - low) / spacing + (is_grouped ? word * (group / spacing) : Index()));
    axes.push_back(schedule.make_axis("d" + std::to_string(dim), extreme_of(read.back(), true) + 1));
    origin.push_back(Index(variable_below(dim, axes.back().length())) * spacing + low);
  }

  std::vector<Expr> parts;
  std::vector<Condition> outer;
  for (int part = 0; part < group; ++part) {
    std::vector<Index> indices = origin;
    const Index& along = indices[operand.dimension] = origin[operand.dimension] + part;
    std::vector<Condition> conditions = inside({along}, {source.lengths[operand.dimension]});
    if (operand.ends_in_zeros)
      conditions.push_back({extreme_of(grouped, true) + load.indices[operand.dimension].constant() - along});
    parts.push_back(within_limits(
        operand, make_guarded(std::move(conditions), make_load(load.type, load.tensor, std::move(indices)),
                              operand.filler)));
  }
  for (int dim = 0; dim < count_of(origin); ++dim) {
    if (dim != operand.dimension)
      std::ranges::copy(inside({origin[dim]}, {source.lengths[dim]}), std::back_inserter(outer));
  }
  const i64 addend = operand.offset + operand.shift;
  const Expr filler = make_word(type, addend, std::vector(group, operand.filler));
  Stage words = new_stage(source.name + ".words", Type::i32, std::move(axes));
  words.body = make_guarded(std::move(outer), make_word(type, addend, std::move(parts)), filler);
  return make_guarded(operand.conditions,
                      make_load(Type::i32, add_stage(schedule, std::move(words)), std::move(read)), filler);
}

}  // namespace

Expr add_compensation(Schedule& schedule, int tensor, const Expr& term) {
  const Stage whole = schedule.stages[tensor];
  std::vector<StageAxis> axes;
  std::vector<Index> renamed(whole.axes.size());
  std::vector<Index> read;
  for (int axis = 0; axis < count_of(whole.axes); ++axis) {
    if (!whole.axes[axis].reduce && !uses_var(term, axis)) continue;
    renamed[axis] = variable_below(count_of(axes), whole.axes[axis].length());
    axes.push_back(whole.axes[axis]);
    if (!whole.axes[axis].reduce) read.push_back(whole.axis(axis));
  }
  Stage compensation = new_stage(whole.name + ".excess", Type::i32, std::move(axes));
  compensation.reducer = Reducer::sum;
  compensation.body = substitute(term, renamed);
  return make_load(Type::i32, add_stage(schedule, std::move(compensation)), std::move(read));
}

std::optional<std::array<DotOperand, 2>> dot_operands(const Schedule& schedule, int tensor, int axis,
                                                      DotTypes types) {
  const Stage& stage = schedule.stages[tensor];
  const int bytes = bytes_of(types[0]);
  if (stage.reducer != Reducer::sum || stage.body->op != Op::mul || !stage.axes[axis].reduce || bytes > 2 ||
      bytes != bytes_of(types[1]) || stage.body->type != sum_type_of(types[0]) ||
      is_float(types[0]) != is_float(types[1]) || contains(types, Type::f16))
    return std::nullopt;
  const int group = word_bytes / bytes;
  const Var grouped = stage.variable(axis);
  std::array<DotOperand, 2> operands;
  for (const int side : {0, 1}) {
    std::optional<DotOperand> operand = read_operand(stage.body->args[side]);
    if (!operand || !fit_type(*operand, types[side]) ||
        !fit_axis(*operand, schedule.stages[operand->load->tensor].lengths, grouped, group))
      return std::nullopt;
    operands[side] = std::move(*operand);
  }
  // In the last word's spare parts, one zero operand cancels any integer. Floats need two, as 0 * NaN is NaN.
  const bool tail_cancels =
      std::ranges::count(operands, true, &DotOperand::ends_in_zeros) >= (is_float(types[0]) ? 2 : 1);
  if ((stage.axes[axis].length() % group != Index(0) && !tail_cancels) ||
      (operands[0].shift != 0 && operands[1].shift != 0))
    return std::nullopt;
  return operands;
}

DotDetails details_of(const std::array<DotOperand, 2>& operands, DotTypes types) {
  if (is_float(types[0])) return {types};
  const auto largest = [](const DotOperand& operand) {
    const auto [low, high] = range_of(operand);
    return std::max(std::abs(low + operand.shift), std::abs(high + operand.shift));
  };
  return {types, largest(operands[0]) * largest(operands[1])};
}

Rejection primitive::dot(Schedule& schedule, int tensor, i64 axis, i64 left, i64 right) {
  const auto is_type = [](i64 number) {
    return value_numbered<Type>(number).value_or(Type::boolean) != Type::boolean;
  };
  if (!is_position(axis, schedule.stages[tensor].axes) || !is_type(left) || !is_type(right))
    return Rejection::bad_argument;
  const DotTypes types{static_cast<Type>(left), static_cast<Type>(right)};
  const auto operands = dot_operands(schedule, tensor, static_cast<int>(axis), types);
  if (!operands) return Rejection::not_a_product;

  const int group = word_bytes / bytes_of(types[0]);
  const Var grouped = schedule.stages[tensor].variable(static_cast<int>(axis));
  StageAxis& shortened = schedule.stages[tensor].axes[axis];
  shortened = schedule.make_axis(shortened.name, steps_in(shortened.length(), group), true);
  const Var word = schedule.stages[tensor].variable(grouped.id);
  std::array<Expr, 2> words;
  for (const int side : {0, 1}) words[side] = add_words(schedule, (*operands)[side], types[side], grouped, word);
  schedule.stages[tensor].body = make_dot(details_of(*operands, types), words[0], words[1]);
  for (const int side : {0, 1}) {
    if ((*operands)[side].shift == 0) continue;
    words[side] = make_word(types[side], (*operands)[side].shift, std::vector(group, make_integer(types[side], 0)));
    const Expr compensation = add_compensation(schedule, tensor, make_dot({types}, words[0], words[1]));
    const Expr exact = make_op(Op::sub, {make_accumulator(Type::i32), compensation});
    schedule.stages[tensor].epilogue = with_accumulator(schedule.stages[tensor].epilogue, exact);
  }
  refresh_stage(schedule, tensor);
  return Rejection::none;
}

}  // namespace hone
