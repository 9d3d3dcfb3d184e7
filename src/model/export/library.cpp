#include "model/export/library.h"

#include <fmt/format.h>
#include <llvm/Support/FileUtilities.h>
#include <unistd.h>

#include "backend/cpu/processors.h"
#include "export/header/c_header.h"
#include "export/library/linking.h"
#include "model/export/weights_file.h"
#include "search/space/space.h"
#include "support/files.h"

namespace hone::model {
namespace {

std::vector<LoopTree> trees_of(const Program& program, const LibraryOrder& order) {
  std::vector<LoopTree> trees;
  for (const Program::Task& task : program.tasks) {
    const auto tuned = order.schedules.find(task.kernel.key());
    const Trace trace = tuned != order.schedules.end() ? tuned->second : safe_schedule({task.kernel, order.target});
    if (const Rejection verdict = replay(task.kernel, trace, trees.emplace_back()); verdict != Rejection::none)
      throw std::runtime_error(
          fmt::format("the schedule of {} is refused: {}", task.kernel.name, name_of(verdict)));
  }
  return trees;
}

/// They get the model's name as symbols only, since it may be any word.
std::string exported_functions(const Program& program, const LibraryOrder& order) {
  std::vector<std::string> ports;
  while (ports.size() < program.ports.tensors.size()) ports.push_back(fmt::format("p{}", ports.size()));
  // An empty tensor may be NULL. It is never read or written, so another port can stand in for it.
  const std::vector<Tensor>& tensors = program.ports.tensors;
  const auto stand_in = std::ranges::find_if(tensors, &Tensor::elements) - tensors.begin();
  std::vector<std::string> passed = ports;
  for (size_t at = 0; at < ports.size(); ++at) {
    if (tensors[at].elements() == 0) passed[at] = ports[stand_in];
  }
  const bool on_gpu = order.target.is_gpu();
  const std::string text = fmt::format(
      R"(
int exported${1} __asm__("{0}");
int exported${1} {{ return run$((void* const[]){{{2}}}, {3}); }}
int exported_load$(const char* path) __asm__("{0}_load");
int exported_load$(const char* path) {{ return load$(path); }}
)",
      program.ports.name, fmt::format("(void* {}{})", fmt::join(ports, ", void* "), on_gpu ? ", void* stream" : ""),
      fmt::join(passed, ", "), on_gpu ? "stream" : "0");
  return order.has_array_entry
             ? text + fmt::format("int {}(void* const* ports, void* stream) {{ return run$(ports, stream); }}\n",
                                  array_entry)
             : text;
}

}  // namespace

std::vector<i64> plan_offsets(const Program& program, const std::vector<LoopTree>& trees) {
  std::vector<i64> offsets;
  i64 end = 0;
  for (const Program::Call& call : program.calls) {
    const bool is_shared = call.planner < count_of(offsets);
    offsets.push_back(is_shared ? offsets[call.planner] : end);
    if (!is_shared) end += round_up(trees[call.task].plan_bytes, tensor_alignment);
  }
  offsets.push_back(end);
  return offsets;
}

std::vector<std::string> write_library(Graph& graph, const Program& program, const LibraryOrder& order) {
  const std::string& name = program.ports.name;
  const Target& target = order.target;
  check_model_exportable(name, target);
  make_output_folder(order.folder);
  Runtime runtime = (target.is_gpu() ? gpu_runtime : cpu_runtime)(program, trees_of(program, order), target);

  // An earlier export stays whole until everything has been made.
  const std::filesystem::path draft = order.folder / fmt::format("{}.weights.{}.part", name, getpid());
  const llvm::FileRemover remover(draft.string());
  const std::string source = weights_source(program, write_weights(graph, program, draft), order.folder) +
                             runtime.source + exported_functions(program, order);
  const bool is_foreign =
      !target.is_gpu() && target.processor.architecture() != describe_processor("").architecture();
  const std::string cc = is_foreign ? "aarch64-linux-gnu-gcc" : "cc";
  runtime.objects.push_back(compile_c(source, {"-O2"}, cc));
  const std::map<std::string, std::string> files{{name + ".h", model_c_header(program.ports, target)},
                                                 {"lib" + name + ".a", static_library(name, runtime.objects)},
                                                 {"lib" + name + ".so", shared_library(name, runtime.objects, cc)}};
  std::vector<std::string> names;
  for (const auto& [file, bytes] : files) write_file(order.folder / names.emplace_back(file), bytes);
  if (!program.stored.empty()) rename(draft, order.folder / names.emplace_back(name + ".weights"));
  return names;
}

}  // namespace hone::model
