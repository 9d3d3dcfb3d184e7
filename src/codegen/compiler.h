#pragma once

#include <map>
#include <memory>
#include <string>

#include "schedule/loop_tree.h"
#include "target/target.h"

namespace llvm {
class TargetMachine;
}

namespace hone {

/// `name` is an LLVM CPU name, or empty for this host. Throws InputError.
Processor describe_processor(const std::string& name);

/// Turns loop trees into machine code, in this process.
class Compiler {
 public:
  enum class Output : std::uint8_t { object, assembly, llvm_ir };

  Compiler();
  ~Compiler();
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;

  /// With the entry points of `version.h`, or, given the kernel, with its C interface instead.
  std::string compile(const LoopTree& tree, const Target& target, Output output, const Kernel* exported = nullptr);

 private:
  llvm::TargetMachine& machine_for(const Processor& processor);

  std::map<std::string, std::unique_ptr<llvm::TargetMachine>> machines_;
};

}  // namespace hone
