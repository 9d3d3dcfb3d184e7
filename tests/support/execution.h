#pragma once

#include "tests/support/kernels.h"
#include "trial/worker/builder.h"
#include "trial/worker/loader.h"

namespace hone::test {

/// This machine. `vector_bytes` other than 0 makes the rules plan for another width, which LLVM then splits or
/// joins.
Target host_target(int threads, int vector_bytes = 0);

/// Compiles a schedule and calls it in this process, on the given arguments.
void execute(const LoopTree& tree, const Target& target, void** arguments, int threads);

/// Likewise for a candidate's object file.
void execute(const LoopTree& tree, const std::string& object, void** arguments, int threads);

/// An object file, from `cc`.
std::string compile_c(const std::string& source, const std::vector<std::string>& options);

/// Runs a kernel of one input and one output, with the safe schedule.
template <class Out, class In>
std::vector<Out> run_on(const std::string& text, std::vector<In> input, const Target& target = host_target(1)) {
  const Task task{kernel_of(text), target};
  std::vector<Out> output(task.kernel.tensors.back().elements());
  std::array<void*, 2> arguments{input.data(), output.data()};
  execute(tree_of(task.kernel, to_text(safe_schedule(task))), task.target, arguments.data(), 1);
  return output;
}

}  // namespace hone::test
