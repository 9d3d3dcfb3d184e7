#include "backend/cpu/compiler.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include "backend/cpu/dot.h"
#include "backend/cpu/entry_points.h"
#include "backend/cpu/machine_cost.h"
#include "target/instructions.h"

namespace hone {
namespace {

/// What any processor of the architecture can run, as a name and features. Each Hexagon has object files of its
/// own.
std::pair<std::string, std::string> baseline_of(const Processor& processor) {
  if (processor.architecture() != Architecture::hexagon)
    return {processor.architecture() == Architecture::x86 ? "x86-64" : "generic", ""};
  return {processor.name, "+hvx-length128b,+hvx" + processor.name.substr(processor.name.rfind('v'))};
}

void aim_at(llvm::Function& function, const Target& target, const std::vector<std::string>& extensions) {
  const Processor& processor = target.processor;
  if (processor.architecture() == Architecture::hexagon) return;
  function.addFnAttr("tune-cpu", processor.name);
  if (!extensions.empty()) function.addFnAttr("target-features", "+" + llvm::join(extensions, ",+"));
  if (processor.architecture() != Architecture::x86) return;
  function.addFnAttr("target-cpu", processor.instruction_set);
  // Otherwise LLVM splits 512-bit vectors in two for some processors.
  function.addFnAttr("prefer-vector-width", std::to_string(8 * target.vector_bytes));
}

}  // namespace

codegen::EntryPoints emit_kernel(codegen::Builder& builder, const LoopTree& tree, const Target& target) {
  const std::vector<std::string> extensions = codegen::extensions_used(tree, target);
  builder.options.half_arithmetic = target.processor.has(half_extension);
  builder.options.looks_up_16_lanes = target.processor.instruction_set == "x86-64-v4";
  builder.options.can = target.processor.capabilities();
  const auto earlier = static_cast<i64>(builder.module().size());
  const codegen::EntryPoints entries = codegen::emit_entry_points(builder, tree, target);
  for (llvm::Function& function : llvm::drop_begin(builder.module(), earlier)) {
    if (!function.isDeclaration()) aim_at(function, target, extensions);
  }
  return entries;
}

Compiler::Compiler() = default;
Compiler::~Compiler() = default;

llvm::LLVMTargetMachine& Compiler::machine_for(const Processor& processor) {
  const auto [name, features] = baseline_of(processor);
  std::unique_ptr<llvm::TargetMachine>& machine = machines_[processor.triple + name];
  if (!machine) {
    llvm::TargetOptions options;
    options.UseInitArray = true;
    machine.reset(backend_for(processor.triple)
                      .createTargetMachine(processor.triple, name, features, options, llvm::Reloc::PIC_));
  }
  return static_cast<llvm::LLVMTargetMachine&>(*machine);
}

std::string Compiler::compile(const LoopTree& tree, const Target& target, Output output,
                              std::map<int, double>* cycles_by_nest) {
  const auto emit = [&](codegen::Builder& builder) {
    builder.options.notes_frequencies = cycles_by_nest != nullptr;
    emit_kernel(builder, tree, target);
  };
  return compile(target.processor, output, emit, cycles_by_nest);
}

std::string Compiler::compile(const Processor& processor, Output output,
                              const std::function<void(codegen::Builder&)>& emit,
                              std::map<int, double>* cycles_by_nest) {
  llvm::LLVMTargetMachine& machine = machine_for(processor);
  llvm::LLVMContext context;
  llvm::Module module("kernel", context);
  module.setTargetTriple(processor.triple);
  module.setDataLayout(machine.createDataLayout());
  codegen::Builder builder(module);
  emit(builder);

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (llvm::verifyModule(module, &stream)) throw std::logic_error("invalid LLVM IR: " + bytes.str().str());

  // The code is already tiled and vectorised, so these few passes do what O3 would, in a fraction of its time.
  llvm::legacy::PassManager passes;
  // It must come first. Otherwise a blank one takes its place, by which no processor has masked loads or stores.
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createLICMPass());
  if (output != Output::llvm_ir) {
    llvm::TargetPassConfig* backend = machine.createPassConfig(passes);
    auto* functions = new llvm::MachineModuleInfoWrapperPass(&machine);
    backend->setDisableVerify(true);
    passes.add(backend);
    passes.add(functions);
    backend->addISelPasses();
    backend->addMachinePasses();
    backend->setInitialized();
    if (cycles_by_nest) passes.add(codegen::make_machine_cost_pass(*cycles_by_nest));
    const auto kind =
        output == Output::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (machine.addAsmPrinter(passes, stream, nullptr, kind, functions->getMMI().getContext()))
      throw std::runtime_error("LLVM cannot emit this file");
    passes.add(llvm::createFreeMachineFunctionPass());
  }
  passes.run(module);
  if (output == Output::llvm_ir) module.print(stream, nullptr);
  return bytes.str().str();
}

}  // namespace hone
