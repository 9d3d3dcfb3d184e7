#include "model/export.h"

#include <fmt/format.h>
#include <llvm/Support/FileUtilities.h>
#include <unistd.h>

#include <fstream>

#include "export/header/c_header.h"
#include "hone/error.h"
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

u64 checksum_after_first_word(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  u64 sum = 0;
  std::vector<u64> block(checksum_block_words);
  file.seekg(sizeof sum);
  while (file.read(reinterpret_cast<char*>(block.data()), checksum_block_words * sizeof sum).gcount() > 0) {
    for (const u64 word : std::span(block).first(file.gcount() / sizeof sum)) sum = checksum_step(sum, word);
  }
  return sum;
}

/// Writes the program's constants one at a time. The file starts with a checksum of the rest, which this gives.
u64 write_weights(Graph& graph, const Program& program, const std::filesystem::path& path) {
  std::ofstream file(path, std::ios::binary);
  file.seekp(program.file_bytes - 1).put(0);
  for (const auto& [id, offset] : program.stored) {
    const Bytes bytes = graph.bytes_of(id);
    file.seekp(offset).write(bytes->data(), static_cast<std::streamsize>(bytes->size()));
  }
  file.flush();
  const u64 checksum = checksum_after_first_word(path);
  file.seekp(0).write(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  file.close();
  if (!file)
    throw InputError(fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(errno)));
  return checksum;
}

}  // namespace

std::vector<std::string> write_library(Graph& graph, const Program& program, const LibraryOrder& order) {
  const std::string& name = program.ports.name;
  check_model_exportable(name, order.target);
  make_output_folder(order.folder);
  // An earlier export stays whole until everything has been made.
  const std::filesystem::path draft = order.folder / fmt::format("{}.weights.{}.part", name, getpid());
  const llvm::FileRemover remover(draft.string());
  const WeightsFile weights{program.stored.empty() ? "" : order.folder / (name + ".weights"), program.file_bytes,
                            write_weights(graph, program, draft)};
  const Library library{program.ports, trees_of(program, order), program.calls, program.arena_bytes,
                        weights,       order.has_array_entry};
  Compiler compiler;
  std::vector<std::string> names;
  for (const auto& [file, bytes] : library_files(compiler, library, order.target))
    write_file(order.folder / names.emplace_back(file), bytes);
  if (!weights.path.empty()) rename(draft, order.folder / names.emplace_back(weights.path.filename()));
  return names;
}

}  // namespace hone::model
