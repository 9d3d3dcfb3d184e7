#include <cmath>

#include "schedule/block_dot.h"
#include "schedule/dot.h"
#include "search/space/rules.h"
#include "target/instructions.h"

namespace hone::rule {
namespace {

double odds_of(const Schedule& schedule, const std::array<DotOperand, 2>& operands,
               const DotInstruction& instruction, i64 extent) {
  const i64 words = ceil_div(extent, word_bytes / bytes_of(instruction.types[0]));
  double odds = std::pow(static_cast<double>(extent) / static_cast<double>(words * instruction.operations), 3);
  for (const int side : {0, 1}) {
    const DotOperand& operand = operands[side];
    if (operand.shift != 0) odds *= schedule.is_known_ahead_of_time(operands[1 - side].load->tensor) ? 0.7 : 0.2;
    const bool is_contiguous = operand.dimension + 1 == count_of(operand.load->indices) && !operand.slides;
    if (!is_contiguous && !schedule.is_known_ahead_of_time(operand.load->tensor)) odds *= 0.3;
  }
  return odds;
}

/// True if the stage is now part of its reader.
bool offer_block_dot(Sampler& sampler, int tensor) {
  constexpr int block_slot = 1;
  std::vector<Sampler::Option> options{{0, 0.01}};
  for (const DotInstruction* instruction : dot_instructions(sampler.target.processor)) {
    const auto [left, right] = instruction->types;
    for (const DotTypes types : {DotTypes{left, right}, DotTypes{right, left}}) {
      const i64 code = DotChoice{0, types}.number();
      const auto operands = block_operands(sampler.schedule, tensor, types);
      if (!operands || std::ranges::count(options, code, &Sampler::Option::value) > 0) continue;
      const auto& [first, second] = *operands;
      // To make up for a shift of the activations takes a sum for each block of weights, which has to be read too.
      const auto is_dear = [](const BlockOperand& own, const BlockOperand& other) {
        return own.shift != 0 && own.bits > other.bits;
      };
      if (!instruction->saturates() || DotDetails{types, first.largest * second.largest}.pairs_in_16_bits() > 0)
        options.push_back({code, is_dear(first, second) || is_dear(second, first) ? 0.02 : 1});
    }
  }
  const i64 code = sampler.choose({Kind::dot, tensor, block_slot}, options);
  if (code == 0) return false;
  const DotTypes types = DotChoice::numbered(code).types;
  sampler.prefers_row_blocks = false;
  return sampler.apply(Step::Kind::block_dot, tensor, {static_cast<i64>(types[0]), static_cast<i64>(types[1])});
}

std::vector<Sampler::Option> dot_options(const Sampler& sampler, int tensor) {
  struct Way {
    Sampler::Option option;
    int axis = 0;
    bool shifts = false;
    int operations = 0;  ///< For the terms that fill a word of bytes.
  };
  const Schedule& schedule = sampler.schedule;
  const Stage& stage = schedule.stages[tensor];
  std::vector<Way> ways;
  for (const DotInstruction* instruction : dot_instructions(sampler.target.processor)) {
    const auto [left, right] = instruction->types;
    for (const DotTypes types : {DotTypes{left, right}, DotTypes{right, left}}) {
      for (int axis = 0; axis < count_of(stage.axes); ++axis) {
        const i64 code = DotChoice{axis, types}.number();
        if (std::ranges::any_of(ways, [&](const Way& way) { return way.option.value == code; })) continue;
        const auto operands = dot_operands(schedule, tensor, axis, types);
        if (!operands || (instruction->saturates() && details_of(*operands, types).pairs_in_16_bits() == 0))
          continue;
        ways.push_back({{code, odds_of(schedule, *operands, *instruction, stage.axes[axis].usual_length())},
                        axis,
                        (*operands)[0].shift != 0 || (*operands)[1].shift != 0,
                        instruction->operations * bytes_of(types[0])});
      }
    }
  }
  std::vector<Sampler::Option> options{{0, 0.1}};
  for (const Way& way : ways) {
    // Shifting an operand gains nothing if an instruction that is as quick takes it as it is.
    const auto outdoes = [&](const Way& other) {
      return other.axis == way.axis && !other.shifts && other.operations <= way.operations;
    };
    if (!way.shifts || std::ranges::none_of(ways, outdoes)) options.push_back(way.option);
  }
  return options;
}

}  // namespace

void dot_products(Sampler& sampler) {
  const Schedule& schedule = sampler.schedule;
  for (const int tensor : schedule.order()) {
    const Stage& stage = schedule.stages[tensor];
    if (stage.reducer != Reducer::sum || stage.body->op != Op::mul || offer_block_dot(sampler, tensor)) continue;
    if (const i64 code = sampler.choose({Kind::dot, tensor}, dot_options(sampler, tensor)); code != 0) {
      const auto [axis, types] = DotChoice::numbered(code);
      sampler.apply(Step::Kind::dot, tensor, {axis, static_cast<i64>(types[0]), static_cast<i64>(types[1])});
    }
  }
}

}  // namespace hone::rule
