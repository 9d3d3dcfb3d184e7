#include "tests/support/execution.h"

#include <cstring>

#include "kernel/check/checker.h"
#include "support/files.h"
#include "support/poison.h"
#include "trial/worker/guarded_buffer.h"

namespace hone::test {

Target host_target(int threads, int vector_bytes) {
  Target target = make_cpu_target(describe_processor(""), Hardware(), threads);
  if (vector_bytes == 0) return target;
  target.vector_bytes = vector_bytes;
  target.vector_registers = 32;
  target.masked_loads = target.masked_stores = vector_bytes == 64;
  return target;
}

void execute(const LoopTree& tree, const Target& target, void** arguments, int threads) {
  static Compiler compiler;
  execute(tree, compiler.compile(tree, target, Compiler::Output::object), arguments, threads);
}

void execute(const LoopTree& tree, const std::string& object, void** arguments, int threads) {
  static Loader loader;
  const LoadedCode code = loader.load(object);
  GuardedBuffer prepacked;
  GuardedBuffer workspace;
  prepacked.reset(tree.prepacked_bytes, GuardedBuffer::Edge::end);
  workspace.reset(tree.workspace_bytes(threads), GuardedBuffer::Edge::end);
  std::memset(prepacked.data(), poison_byte, prepacked.size());
  code.prepare(arguments, prepacked.data(), workspace.data());
  std::memset(workspace.data(), poison_byte, workspace.size());
  code.run(arguments, prepacked.data(), workspace.data(), threads);
}

std::string compile_c(const std::string& source, const std::vector<std::string>& options) {
  const ScratchFolder folder;
  write_file(folder / "kernel.c", source);
  std::vector<std::string> command{"cc", "-c", "-fPIC", folder / "kernel.c", "-o", folder / "kernel.o"};
  command.insert(command.end(), options.begin(), options.end());
  if (const Finished cc = run_program(command); cc.status != 0) throw std::runtime_error(cc.err);
  return read_file(folder / "kernel.o");
}

}  // namespace hone::test
