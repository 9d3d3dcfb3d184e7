#include "backend/cpu/processors.h"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include "hone/error.h"
#include "target/instructions.h"

namespace hone {
namespace {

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

}  // namespace

const llvm::Target& backend_for(const std::string& triple) {
  [[maybe_unused]] static const bool initialized = [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
    // Hone steps its own pointers, and an out-of-order core needs no second scheduling. Those two passes would take
    // nearly half of a build. The others find nothing to do in explicit vector code.
    const std::array options{"hone", "-disable-lsr", "-post-RA-scheduler=false", "-x86-machine-combiner=false",
                             "-disable-x86-domain-reassignment", "-combiner-store-merging=false",
                             // Hexagon would save registers through functions of its runtime.
                             "-spill-func-threshold=100",
                             // These work on the bits of its scalars, in more than linear time.
                             "-hexagon-bit=false", "-hexagon-loop-resched=false", "-hexagon-insert=false",
                             "-rdf-opt=false", "-disable-hexagon-amodeopt", "-disable-hcp",
                             // This one can put a store among the PHIs of a block.
                             "-hexagon-vextract-threshold=1000000",
                             // And this one reads past the end of a buffer.
                             "-hexagon-vector-combine=false",
                             // The fallback for loops that cannot be pipelined can take minutes.
                             "-window-sched=off"};
    llvm::cl::ParseCommandLineOptions(count_of(options), options.data());
    return true;
  }();
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backend) throw std::runtime_error(error);
  return *backend;
}

Processor describe_processor(const std::string& name, const std::string& triple) {
  Processor processor{triple.empty() ? llvm::sys::getProcessTriple() : triple,
                      name.empty() ? llvm::sys::getHostCPUName().str() : name, "neon"};
  const auto describe = [&](const std::string& cpu) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        backend_for(processor.triple).createMCSubtargetInfo(processor.triple, cpu, ""));
  };
  if (!describe("")->isCPUStringValid(processor.name))
    throw InputError("LLVM knows no processor '" + name + "' for " + processor.triple +
                     "; 'hone targets' lists some");
  const auto model = describe(processor.name);
  if (processor.architecture() == Architecture::hexagon) {
    if (!model->checkFeatures("+v66") || name.ends_with('t'))
      throw InputError("Hone needs a Hexagon of V66 or later, with HVX");
    processor.instruction_set = "hvx";
  }
  // A virtual machine may hide instructions that its model has, so an x86 host is asked directly.
  const bool is_x86 = processor.architecture() == Architecture::x86;
  const llvm::StringMap<bool> on_host = llvm::sys::getHostCPUFeatures();
  const auto has = [&](const std::string& feature) {
    return name.empty() && is_x86 ? on_host.lookup(feature) : model->checkFeatures("+" + feature);
  };
  if (is_x86) processor.instruction_set = x86_level(has);
  for (const std::string& extension : known_extensions(processor.architecture())) {
    const bool has_basis =
        !is_x86 || processor.includes(extension.starts_with("avx512") ? "x86-64-v4" : "x86-64-v3");
    if (has_basis && has(extension)) processor.extensions.push_back(extension);
  }
  return processor;
}

}  // namespace hone
