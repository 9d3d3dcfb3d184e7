// Weights of a few bits come in blocks, each with a scale. A product with them is a short sum of integers inside a
// long sum of floats. The short one moves into the long one's body, as dots along an axis that is always unrolled.
// So the other rules see one GEMM, whose operands they tile and pack as usual.

#include "schedule/block_dot.h"

#include "kernel/ir/value_bounds.h"
#include "schedule/dot.h"
#include "schedule/primitives.h"

namespace hone {
namespace {

/// The words of a longer block would not stay in registers.
constexpr i64 most_block_terms = 64;

/// 0 if their number depends on a run-time size.
i64 terms_in_block(const Stage& stage) {
  const Index terms =
      elements_in(mapped(filtered(stage.axes, std::mem_fn(&StageAxis::reduce)), &StageAxis::length));
  return terms.is_constant() ? terms.constant() : 0;
}

bool has_unrolled_dots(const Stage& stage) { return std::ranges::any_of(stage.axes, &StageAxis::is_within_dot); }

bool is_block_of_a_sum(const Schedule& schedule, int tensor) {
  const Stage& stage = schedule.stages[tensor];
  if (stage.reducer != Reducer::sum || stage.body->op != Op::mul || stage.body->type != Type::i32 ||
      stage.role != Role::intermediate || stage.is_stored_whole || has_node(stage.body, Node::Kind::dot))
    return false;
  const i64 terms = terms_in_block(stage);
  const std::vector<int> consumers = schedule.consumers_of(tensor);
  if (terms == 0 || terms > most_block_terms || terms % word_bytes != 0 || consumers.size() != 1) return false;
  const Stage& whole = schedule.stages[consumers[0]];
  return whole.reducer != Reducer::none && whole.recurrence < 0 && !has_node(whole.body, Node::Kind::dot) &&
         !has_unrolled_dots(whole) && count_of(whole.axes) < max_axes && loads_in(whole.body, tensor).size() == 1 &&
         loads_in(whole.epilogue, tensor).empty();
}

/// The words of one operand, for each value of `word`. Each is an expression of the block's spatial axes.
std::vector<Expr> add_block_words(Schedule& schedule, int tensor, int side, const BlockOperand& operand,
                                  const Var& word, int words_at_once) {
  const Stage block = schedule.stages[tensor];
  const Expr factor = block.body->args[side];
  const int rank = count_of(block.shape);
  const int in_byte = CHAR_BIT / operand.bits;
  const i64 stored = words_at_once / in_byte;

  // The new stage's axes, by their numbers in the block. The words of the last one lie side by side, as vectors.
  std::vector<int> order = filtered(numbers_below(rank), [&](int axis) { return uses_var(factor, axis); });
  order.insert(order.end() - (contains(order, rank - 1) ? 1 : 0), word.id);
  std::vector<StageAxis> axes = mapped(order, [&](int axis) {
    return axis == word.id ? schedule.make_axis("word", word.extent * stored) : block.axes[axis];
  });
  Stage words = new_stage(block.name + (side == 0 ? ".left" : ".right"), Type::i32, std::move(axes));
  std::vector<Index> values(block.axes.size() + 1);
  for (int at = 0; at < count_of(order); ++at) values[order[at]] = words.axis(at);

  const auto integer = [](i64 value) { return make_integer(Type::i32, value); };
  const auto term = [&](Index position) {
    for (int axis = count_of(block.axes) - 1; axis >= rank; position = position / block.axes[axis--].extent)
      values[axis] = position % block.axes[axis].extent;
    const Expr value = substitute(factor, values);
    return operand.shift == 0 ? value : make_op(Op::add, {value, integer(operand.shift)});
  };
  // The lowest bits of each byte make one word, and the next bits another. So unpacking takes a shift and a mask.
  const auto byte = [&](int part) {
    const Index first = values.back() * (i64{in_byte} * word_bytes) + part;
    Expr bits = term(first);
    for (i64 nth = 1; nth < in_byte; ++nth)
      bits =
          make_op(Op::bit_or,
                  {bits, make_op(Op::shift_left, {term(first + nth * word_bytes), integer(nth * operand.bits)})});
    return bits;
  };
  words.body = make_word(Type::u8, 0, mapped(numbers_below(word_bytes), byte));
  const int added = add_stage(schedule, std::move(words));

  const Expr mask = make_word(Type::u8, 0, std::vector(word_bytes, integer((1 << operand.bits) - 1)));
  return mapped(numbers_below<i64>(words_at_once), [&](i64 nth) {
    const auto index = [&](int axis) {
      return axis == word.id ? Index(word) * stored + nth / in_byte : block.axis(axis);
    };
    Expr read = make_load(Type::i32, added, mapped(order, index));
    if (nth % in_byte > 0) read = make_op(Op::shift_right, {read, integer(nth % in_byte * operand.bits)});
    return in_byte == 1 ? read : make_op(Op::bit_and, {read, mask});
  });
}

}  // namespace

std::optional<std::array<BlockOperand, 2>> block_operands(const Schedule& schedule, int tensor, DotTypes types) {
  if (!is_block_of_a_sum(schedule, tensor)) return std::nullopt;
  const Stage& stage = schedule.stages[tensor];
  std::array<BlockOperand, 2> operands;
  for (const int side : {0, 1}) {
    const Expr& factor = stage.body->args[side];
    const auto [low, high] = bounds_of_value(factor);
    if (is_float(types[side]) || bytes_of(types[side]) != 1 || high - low > UINT8_MAX) return std::nullopt;
    auto& [shift, bits, largest] = operands[side];
    const bool is_weight =
        std::ranges::all_of(tensors_read(factor), [&](int id) { return schedule.is_known_ahead_of_time(id); });
    for (const int narrow : {4, 2}) {
      if (is_weight && high - low < 1 << narrow &&
          terms_in_block(stage) * narrow % (i64{CHAR_BIT} * word_bytes) == 0)
        bits = narrow;
    }
    const bool fits = bits == CHAR_BIT && low >= lowest_of(types[side]) && high <= highest_of(types[side]);
    if (!fits) shift = (bits == CHAR_BIT ? lowest_of(types[side]) : 0) - low;
    largest = std::max(std::abs(low + shift), std::abs(high + shift));
  }
  return operands[0].shift == 0 || operands[1].shift == 0 ? std::optional(operands) : std::nullopt;
}

Rejection primitive::block_dot(Schedule& schedule, int tensor, i64 left, i64 right) {
  const DotTypes types{value_numbered<Type>(left).value_or(Type::f32),
                       value_numbered<Type>(right).value_or(Type::f32)};
  if (contains(types, Type::boolean)) return Rejection::bad_argument;
  const auto operands = block_operands(schedule, tensor, types);
  if (!operands) return Rejection::not_a_product;
  const Stage block = schedule.stages[tensor];
  const int consumer = schedule.consumers_of(tensor)[0];

  const int words_at_once = CHAR_BIT / std::min((*operands)[0].bits, (*operands)[1].bits);
  const Var word{count_of(block.axes), terms_in_block(block) / word_bytes / words_at_once};
  std::array<std::vector<Expr>, 2> words;
  for (const int side : {0, 1})
    words[side] = add_block_words(schedule, tensor, side, (*operands)[side], word, words_at_once);
  const DotDetails details{types, (*operands)[0].largest * (*operands)[1].largest};
  Expr sum = make_dot(details, words[0][0], words[1][0]);
  for (int nth = 1; nth < words_at_once; ++nth)
    sum = make_op(Op::add, {sum, make_dot(details, words[0][nth], words[1][nth])});
  for (const int side : {0, 1}) {
    if ((*operands)[side].shift == 0) continue;
    const Expr excess =
        make_op(Op::mul, {block.body->args[1 - side], make_integer(Type::i32, -(*operands)[side].shift)});
    sum = make_op(Op::add, {sum, add_compensation(schedule, tensor, excess)});
  }

  Stage& whole = schedule.stages[consumer];
  whole.axes.push_back(
      {.name = "word", .extent = word.extent, .reduce = true, .tiles = {word.extent}, .is_within_dot = true});
  whole.body = replace_loads(whole.body, tensor, [&](std::vector<Index> at) {
    at.resize(block.axes.size());
    at.push_back(whole.axis(count_of(whole.axes) - 1));
    return substitute(with_accumulator(block.epilogue, sum), at);
  });
  refresh_stage(schedule, consumer);
  return Rejection::none;
}

void unroll_dots(Nest& nest, int axis) {
  const Var offset = nest.axes[axis].offset;
  nest.value = rewrite(nest.value, [&](const Expr& node) {
    Expr sum;
    for (i64 word = 0; word < offset.extent && node->kind == Node::Kind::dot; ++word) {
      const Expr dot =
          substitute(node, [&](const Var& var) { return var.id == offset.id ? Index(word) : Index(var); });
      sum = sum ? make_op(Op::add, {sum, dot}) : dot;
    }
    return sum;
  });
  nest.axes[axis].extent = nest.axes[axis].offset.extent = 1;
}

}  // namespace hone
