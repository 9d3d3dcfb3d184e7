#include "export/library/kernel_objects.h"

#include <fmt/format.h>
#include <llvm/Support/Threading.h>

#include <future>

#include "backend/common/version.h"
#include "backend/cpu/entry_points.h"

namespace hone {
namespace {

/// Each has a compiler's memory, and further ones would mostly wait for the largest kernel.
constexpr unsigned most_compiling_threads = 16;

void hide(llvm::GlobalValue* value, const std::string& name) {
  value->setName(name);
  value->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

}  // namespace

std::string KernelObjects::symbol(size_t kernel, std::string_view entry) const {
  return fmt::format("{}.{}.{}", prefix_, kernel, entry);
}

codegen::EntryPoints KernelObjects::declare(llvm::Module& module, const LoopTree& tree, const Target& target) {
  // Only their addresses are taken here, so their parameters do not matter.
  llvm::FunctionType* type = llvm::FunctionType::get(llvm::Type::getVoidTy(module.getContext()), false);
  const auto declared = [&](std::string_view entry) {
    llvm::Function* function = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "", module);
    hide(function, symbol(kernels_.size(), entry));
    return function;
  };
  const codegen::EntryPoints entries{declared(prepare_symbol), declared(run_symbol)};
  kernels_.emplace_back(&tree, &target);
  return entries;
}

void KernelObjects::share_threads(llvm::Function* parallel) const {
  if (!kernels_.empty())
    hide(llvm::GlobalAlias::create(llvm::GlobalValue::ExternalLinkage, "", parallel), symbol(0, parallel_symbol));
}

std::string KernelObjects::compile_one(Compiler& compiler, size_t kernel) const {
  const LoopTree& tree = *kernels_[kernel].first;
  const Target& target = *kernels_[kernel].second;
  return compiler.compile(target.processor, Compiler::Output::object, [&](codegen::Builder& builder) {
    const codegen::EntryPoints entries = emit_kernel(builder, tree, target);
    hide(entries.prepare, symbol(kernel, prepare_symbol));
    hide(entries.run, symbol(kernel, run_symbol));
    if (llvm::Function* parallel = builder.module().getFunction(parallel_symbol))
      hide(parallel, symbol(0, parallel_symbol));
  });
}

std::vector<std::string> KernelObjects::compile(Compiler& compiler) const {
  std::vector<std::string> objects(kernels_.size());
  std::atomic<size_t> next = 0;
  const auto work = [&](Compiler& own) {
    for (size_t at = next++; at < objects.size(); at = next++) objects[at] = compile_one(own, at);
  };
  const size_t threads = std::min<size_t>(
      {llvm::hardware_concurrency().compute_thread_count(), most_compiling_threads, objects.size()});
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads) {
    helpers.push_back(std::async(std::launch::async, [&] {
      Compiler own;
      work(own);
    }));
  }
  work(compiler);
  for (std::future<void>& helper : helpers) helper.get();
  return objects;
}

}  // namespace hone
