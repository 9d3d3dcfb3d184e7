#include "backend/cpu/interleave.h"

#include <algorithm>

namespace hone::codegen {

void emit_interleaved(Builder& b, const std::function<void()>& emit) {
  llvm::BasicBlock* block = b.GetInsertBlock();
  llvm::Instruction* before = block->empty() ? nullptr : &block->back();
  emit();
  if (b.GetInsertBlock() != block) return;
  std::vector<llvm::Instruction*> emitted;
  for (auto& each : llvm::make_range(before ? std::next(before->getIterator()) : block->begin(), block->end())) {
    if (each.mayWriteToMemory()) return;
    emitted.push_back(&each);
  }
  // Each comes as late as its users allow, so that it holds a register for no longer than it must.
  llvm::DenseMap<const Value*, int> heights;
  for (llvm::Instruction* each : llvm::reverse(emitted)) {
    const int height = heights.lookup(each);
    for (const Value* operand : each->operands()) heights[operand] = std::max(heights[operand], height + 1);
  }
  std::ranges::stable_sort(emitted, std::greater(), [&](const Value* each) { return heights.lookup(each); });
  for (llvm::Instruction* each : emitted) each->moveBefore(*block, block->end());
}

}  // namespace hone::codegen
