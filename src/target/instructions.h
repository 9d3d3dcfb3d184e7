#pragma once

#include "kernel/ir/expr.h"
#include "target/target.h"

namespace hone {

/// Adds to each 32-bit lane the dot product of the narrow values packed in two such lanes. Exact for integers.
struct DotInstruction {
  std::string_view name;
  Architecture architecture;
  std::string_view extension;  ///< LLVM's name for it, or empty if every processor has the instruction.
  DotTypes types;
  /// 1 if it takes the running sum as its first operand, or 2 if an addition must follow.
  int operations = 1;
  bool takes_words = true;  ///< Or else vectors of the parts.
  /// LLVM's intrinsic for each vector size in bytes, ascending.
  std::vector<std::pair<int, std::string_view>> intrinsics;
};

/// The best first.
std::vector<const DotInstruction*> dot_instructions(const Processor& processor);
/// One for those types in either order, or null.
const DotInstruction* find_dot_instruction(const Processor& processor, DotTypes types);

/// Whether its vectors can do all of an expression.
bool has_vectors_for(const Expr& expr, const Target& target);

/// The vector registers that adding a term to a sum needs beside its operands.
int scratch_registers(const Node& term, const Target& target);

/// Arm's arithmetic on `f16` itself.
constexpr std::string_view half_extension = "fullfp16";
/// All that Hone can make use of.
std::vector<std::string> known_extensions(Architecture architecture);

}  // namespace hone
