#include "tests/golden/canonical_ir.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>

#include <map>
#include <stdexcept>

namespace hone::test {
namespace {

using Ranks = std::map<const llvm::Instruction*, size_t>;

void rank_after_operands(const llvm::Instruction& instruction, Ranks& ranks, size_t& next) {
  if (!ranks.emplace(&instruction, 0).second) return;
  for (const llvm::Value* operand : instruction.operand_values()) {
    if (const auto* source = llvm::dyn_cast<llvm::Instruction>(operand)) rank_after_operands(*source, ranks, next);
  }
  ranks[&instruction] = next++;
}

void sort_instructions(llvm::Function& function) {
  Ranks ranks;
  size_t next = 0;
  for (const llvm::BasicBlock& block : function) {
    for (const llvm::Instruction& instruction : block) {
      if (instruction.mayHaveSideEffects() || instruction.isTerminator())
        rank_after_operands(instruction, ranks, next);
    }
  }
  for (llvm::BasicBlock& block : function) {
    std::map<std::pair<bool, size_t>, llvm::Instruction*> sorted;
    for (llvm::Instruction& instruction : block) {
      rank_after_operands(instruction, ranks, next);
      if (!instruction.isTerminator())
        sorted[{!llvm::isa<llvm::PHINode>(instruction), ranks[&instruction]}] = &instruction;
    }
    for (const auto& [rank, instruction] : sorted) instruction->moveBefore(block.getTerminator());
  }
}

}  // namespace

std::string canonical_ir(const std::string& module_text) {
  llvm::LLVMContext context;
  llvm::SMDiagnostic fault;
  const std::unique_ptr<llvm::Module> module = llvm::parseAssemblyString(module_text, fault, context);
  if (!module) throw std::runtime_error(fault.getMessage().str());
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (llvm::Function& function : *module) {
    if (function.isDeclaration()) continue;
    sort_instructions(function);
    // The number of a group of attributes depends on the order of the declarations, so they are written out.
    stream << "\n; " << function.getAttributes().getFnAttrs().getAsString() << "\n";
    function.setAttributes(function.getAttributes().removeFnAttributes(context));
    stream << function;
  }
  return text;
}

}  // namespace hone::test
