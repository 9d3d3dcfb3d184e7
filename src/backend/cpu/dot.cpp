#include "backend/cpu/dot.h"

#include <llvm/Analysis/VectorUtils.h>

#include "backend/cpu/operations.h"
#include "target/instructions.h"

namespace hone::codegen {
namespace {

Value* part_by_part(Builder& b, const Node& dot, Value* sum, const std::array<Value*, 2>& words) {
  const DotTypes types = dot_types(dot);
  const int bits = 8 * bytes_of(types[0]);
  for (int shift = 0; shift < 8 * word_bytes; shift += bits) {
    llvm::SmallVector<Value*, 3> parts;
    for (const int side : {0, 1}) {
      Value* part =
          b.CreateTrunc(b.CreateLShr(words[side], shift), words[side]->getType()->getWithNewBitWidth(bits));
      parts.push_back(emit_cast(b, types[side], dot.type, part));
    }
    sum = emit_operation(b, Op::add, dot.type, {sum, emit_operation(b, Op::mul, dot.type, parts)});
  }
  return sum;
}

/// All operands are vectors of the intrinsic's size.
Value* call_instruction(Builder& b, const DotInstruction& instruction, std::string_view intrinsic, Value* sum,
                        llvm::ArrayRef<WordPair> pairs) {
  const Type part = instruction.types[0];
  const int width = Builder::width_of(sum);
  llvm::Type* parts =
      Builder::widened(part == Type::bf16 ? b.getBFloatTy() : b.type_of(part), width * word_bytes / bytes_of(part));
  llvm::Type* result = instruction.saturates() ? Builder::widened(b.getInt16Ty(), 2 * width) : sum->getType();
  Value* total = instruction.saturates() ? nullptr : sum;
  for (const WordPair& words : pairs) {
    llvm::SmallVector<Value*> args;
    if (instruction.operations == 1) args.push_back(total);
    for (Value* operand : words)
      args.push_back(instruction.takes_words ? operand : b.CreateBitCast(operand, parts));
    Value* made = b.call("llvm." + std::string(intrinsic), result, args);
    total = instruction.operations == 1 || !total ? made : b.CreateAdd(total, made);
  }
  if (!instruction.saturates()) return total;
  return b.CreateAdd(sum, b.call("llvm." + std::string(pair_sum_intrinsic(width * word_bytes)), sum->getType(),
                                 {total, llvm::ConstantInt::get(result, 1)}));
}

Value* converted(Builder& b, const Node& word_node, Value* value) {
  const Type type = packing_of(word_node).type;
  if (is_float(type)) return value;
  value = emit_cast(b, word_node.args[0]->type, type, value);
  const i64 addend = wrap_to(bytes_of(type) == 1 ? Type::i8 : type, packing_of(word_node).addend);
  return addend == 0 ? value : b.CreateAdd(value, llvm::ConstantInt::getSigned(value->getType(), addend));
}

}  // namespace

Value* emit_dots(Builder& b, const Target& target, const Node& dot, Value* sum, std::vector<WordPair> pairs) {
  if (!sum) sum = llvm::Constant::getNullValue(b.type_of(dot.type));
  int width = Builder::width_of(sum);
  for (const auto& [x, y] : pairs) width = std::max({width, Builder::width_of(x), Builder::width_of(y)});
  const DotInstruction* instruction = find_dot_instruction(target.processor, dot_details(dot));
  if (!instruction || width == 1) {
    for (const auto& [x, y] : pairs)
      sum = part_by_part(b, dot, b.splat(sum, width), {b.splat(x, width), b.splat(y, width)});
    return sum;
  }
  if (instruction->types != dot_types(dot)) std::ranges::for_each(pairs, std::ranges::reverse);
  const size_t at_once = instruction->saturates() ? dot_details(dot).pairs_in_16_bits() : pairs.size();

  // LLVM splits other vectors that are too wide for the processor, but not those of an intrinsic.
  const int most_bytes =
      std::min({width * word_bytes, target.vector_bytes, target.processor.widest_vector_bytes()});
  auto chosen = instruction->intrinsics.front();
  for (const auto& each : instruction->intrinsics) {
    if (each.first <= most_bytes) chosen = each;
  }
  const int lanes = chosen.first / word_bytes;
  llvm::SmallVector<Value*> pieces;
  for (int first = 0; first < width; first += lanes) {
    // A lane that is poison must not spoil the others, whatever LLVM knows of the instruction.
    const auto piece = [&](Value* whole) {
      Value* part = b.lanes_of(whole, first, lanes);
      return width < lanes ? b.CreateFreeze(part) : part;
    };
    Value*& total = pieces.emplace_back(piece(sum));
    const auto own =
        mapped(pairs, [&](const WordPair& words) { return WordPair{piece(words[0]), piece(words[1])}; });
    for (size_t done = 0; done < own.size(); done += at_once)
      total = call_instruction(b, *instruction, chosen.second, total,
                               llvm::ArrayRef(own).drop_front(done).take_front(at_once));
  }
  return b.lanes_of(pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(b, pieces), 0, width);
}

Value* emit_word(Builder& b, const Node& word_node, llvm::ArrayRef<Value*> parts) {
  Value* word = nullptr;
  for (int shift = 0; Value * part : parts) {
    part = b.CreateZExt(converted(b, word_node, part), part->getType()->getWithNewBitWidth(32));
    const int width = std::max(Builder::width_of(part), word ? Builder::width_of(word) : 1);
    word = word ? b.CreateOr(b.splat(word, width), b.splat(b.CreateShl(part, shift), width)) : part;
    shift += 8 * bytes_of(packing_of(word_node).type);
  }
  return word;
}

Value* emit_word_of_run(Builder& b, const Node& word_node, Value* run) {
  return b.CreateBitCast(converted(b, word_node, run),
                         Builder::widened(b.getInt32Ty(), Builder::width_of(run) / count_of(word_node.args)));
}

std::vector<std::string> extensions_used(const LoopTree& tree, const Target& target) {
  std::vector<std::string> used;
  const auto use = [&](std::string_view extension) {
    if (target.processor.has(extension) && std::ranges::count(used, extension) == 0) used.emplace_back(extension);
  };
  const auto note = [&](const Node& node) {
    if (node.type == Type::f16) use(half_extension);
    if (node.kind != Node::Kind::dot) return;
    if (const DotInstruction* instruction = find_dot_instruction(target.processor, dot_details(node)))
      use(instruction->extension);
  };
  for (const Nest& nest : tree.cpu().nests) {
    for_each_node(nest.value, note);
    for_each_node(nest.epilogue, note);
  }
  for (const LoopTree& regime : tree.later_regimes) std::ranges::for_each(extensions_used(regime, target), use);
  return used;
}

}  // namespace hone::codegen
