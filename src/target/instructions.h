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
  /// 1 if it takes the running sum as its first operand, or 2 if an addition must follow. With 3, it gives the sums
  /// of pairs in 16 bits, which saturate and have to be widened first.
  int operations = 1;
  bool takes_words = true;  ///< Or else vectors of the parts.
  /// LLVM's intrinsic for each vector size in bytes, ascending.
  std::vector<std::pair<int, std::string_view>> intrinsics;

  bool saturates() const { return operations == 3; }
};

/// The best first.
std::vector<const DotInstruction*> dot_instructions(const Processor& processor);
/// One that is exact for that dot, with its types in either order. Null if there is none.
const DotInstruction* find_dot_instruction(const Processor& processor, DotDetails dot);

/// On x86, the intrinsic that multiplies vectors of 16-bit parts and sums each pair into 32 bits.
std::string_view pair_sum_intrinsic(int vector_bytes);

/// Whether its vectors can do all of an expression.
bool has_vectors_for(const Expr& expr, const Target& target);

/// The vector registers that adding a term to a sum needs beside its operands.
int scratch_registers(const Node& term, const Target& target);

/// Arm's arithmetic on `f16` itself.
constexpr std::string_view half_extension = "fullfp16";
/// All that Hone can make use of.
std::vector<std::string> known_extensions(Architecture architecture);

}  // namespace hone
