#include "codegen/compiler.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include "codegen/c_interface.h"
#include "hone/error.h"

namespace hone {
namespace {

const llvm::Target& backend_for(const std::string& triple) {
  [[maybe_unused]] static const bool initialized = [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
    // Hone steps its own pointers, and an out-of-order core needs no second scheduling. Those two passes would take
    // nearly half of a build. The others find nothing to do in explicit vector code.
    const std::array options{"hone",
                             "-disable-lsr",
                             "-post-RA-scheduler=false",
                             "-x86-machine-combiner=false",
                             "-disable-x86-domain-reassignment",
                             "-combiner-store-merging=false"};
    llvm::cl::ParseCommandLineOptions(count_of(options), options.data());
    return true;
  }();
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backend) throw std::runtime_error(error);
  return *backend;
}

bool is_x86(const std::string& triple) { return llvm::Triple(triple).isX86(); }
/// What any processor of the architecture can run.
const char* baseline_of(const std::string& triple) { return is_x86(triple) ? "x86-64" : "generic"; }

std::string x86_level(const std::function<bool(const std::string&)>& has) {
  static const std::vector<std::pair<std::string, std::vector<std::string>>> levels{
      {"x86-64-v2", {"cx16", "popcnt", "sahf", "sse4.2"}},
      {"x86-64-v3", {"avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}},
      {"x86-64-v4", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}}};
  std::string reached = "x86-64";
  for (const auto& [level, features] : levels) {
    if (!std::ranges::all_of(features, has)) break;
    reached = level;
  }
  return reached;
}

void aim_at(llvm::Function& function, const Target& target) {
  const Processor& processor = target.processor;
  function.addFnAttr("tune-cpu", processor.name);
  if (!is_x86(processor.triple)) return;
  function.addFnAttr("target-cpu", processor.instruction_set);
  // Otherwise LLVM splits 512-bit vectors in two for some processors.
  function.addFnAttr("prefer-vector-width", std::to_string(8 * target.vector_bytes));
}

}  // namespace

Processor describe_processor(const std::string& name) {
  Processor processor{llvm::sys::getProcessTriple(), name.empty() ? llvm::sys::getHostCPUName().str() : name,
                      "neon"};
  const auto describe = [&](const std::string& cpu) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        backend_for(processor.triple).createMCSubtargetInfo(processor.triple, cpu, ""));
  };
  if (!describe("")->isCPUStringValid(processor.name)) {
    throw InputError("LLVM knows no processor '" + name + "' for " + processor.triple);
  }
  if (!is_x86(processor.triple)) return processor;
  // A virtual machine may hide instructions that its model has, so the host is asked directly.
  const llvm::StringMap<bool> on_host = llvm::sys::getHostCPUFeatures();
  const auto model = describe(processor.name);
  processor.instruction_set = x86_level([&](const std::string& feature) {
    return name.empty() ? on_host.lookup(feature) : model->checkFeatures("+" + feature);
  });
  return processor;
}

Compiler::Compiler() = default;
Compiler::~Compiler() = default;

llvm::TargetMachine& Compiler::machine_for(const Processor& processor) {
  std::unique_ptr<llvm::TargetMachine>& machine = machines_[processor.triple];
  if (!machine) {
    llvm::TargetOptions options;
    options.UseInitArray = true;
    machine.reset(
        backend_for(processor.triple)
            .createTargetMachine(processor.triple, baseline_of(processor.triple), "", options, llvm::Reloc::PIC_));
  }
  return *machine;
}

std::string Compiler::compile(const LoopTree& tree, const Target& target, Output output, const Kernel* exported) {
  llvm::TargetMachine& machine = machine_for(target.processor);
  llvm::LLVMContext context;
  llvm::Module module("kernel", context);
  module.setTargetTriple(target.processor.triple);
  module.setDataLayout(machine.createDataLayout());

  codegen::Builder builder(module);
  const codegen::EntryPoints entries = codegen::emit_entry_points(builder, tree, target);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) aim_at(function, target);
  }
  // The C functions keep to the baseline, so that they can turn away a processor that lacks the rest.
  if (exported) codegen::emit_c_interface(builder, *exported, tree, target, entries);

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (llvm::verifyModule(module, &stream)) throw std::logic_error("invalid LLVM IR: " + bytes.str().str());

  // The code is already tiled and vectorised, so these few passes do what O3 would, in a fraction of its time.
  llvm::legacy::PassManager passes;
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createLICMPass());
  if (output != Output::llvm_ir) {
    const auto kind =
        output == Output::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (machine.addPassesToEmitFile(passes, stream, nullptr, kind))
      throw std::runtime_error("LLVM cannot emit this file");
  }
  passes.run(module);
  if (output == Output::llvm_ir) module.print(stream, nullptr);
  return bytes.str().str();
}

}  // namespace hone
