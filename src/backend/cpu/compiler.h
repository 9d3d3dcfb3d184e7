#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend/cpu/processors.h"
#include "schedule/loop_tree.h"

namespace llvm {
class LLVMTargetMachine;
class TargetMachine;
}  // namespace llvm

namespace hone {
namespace codegen {
class Builder;
struct EntryPoints;
}  // namespace codegen

/// Adds the functions of a schedule to a module, each marked with the instructions that it may use.
codegen::EntryPoints emit_kernel(codegen::Builder& builder, const LoopTree& tree, const Target& target);

/// Turns loop trees into machine code, in this process.
class Compiler {
 public:
  enum class Output : std::uint8_t { object, assembly, llvm_ir };

  Compiler();
  ~Compiler();
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;

  /// With the entry points of `version.h`. `cycles_by_nest` gets the figures of `machine_cost.h`.
  std::string compile(const LoopTree& tree, const Target& target, Output output,
                      std::map<int, double>* cycles_by_nest = nullptr);
  /// Whatever `emit` makes, for the baseline of a processor's architecture.
  std::string compile(const Processor& processor, Output output, const std::function<void(codegen::Builder&)>& emit,
                      std::map<int, double>* cycles_by_nest = nullptr);

 private:
  llvm::LLVMTargetMachine& machine_for(const Processor& processor);

  std::map<std::string, std::unique_ptr<llvm::TargetMachine>> machines_;
};

}  // namespace hone
