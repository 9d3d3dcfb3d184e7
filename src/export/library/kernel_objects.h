#pragma once

#include "backend/cpu/compiler.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hone {

/// The kernels of a library that get an object file each, so that all cores can compile them. Their symbols are
/// hidden, and start with the library's own, since a program may link with several libraries.
class KernelObjects {
 public:
  explicit KernelObjects(std::string library_symbol) : prefix_(std::move(library_symbol)) {}

  /// Adds a kernel, and declares its entry points in the main module. The tree and the target must outlive this.
  codegen::EntryPoints declare(llvm::Module& module, const LoopTree& tree, const Target& target);
  /// Lets the kernels call the main module's thread pool.
  void share_threads(llvm::Function* parallel) const;
  /// In the order of their declaration.
  std::vector<std::string> compile(Compiler& compiler) const;

 private:
  std::string symbol(size_t kernel, std::string_view entry) const;
  std::string compile_one(Compiler& compiler, size_t kernel) const;

  std::string prefix_;
  std::vector<std::pair<const LoopTree*, const Target*>> kernels_;
};

}  // namespace hone
