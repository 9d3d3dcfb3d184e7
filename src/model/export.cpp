#include "model/export.h"

#include <fmt/format.h>
#include <unistd.h>

#include "search/space/space.h"
#include "support/errors.h"
#include "support/files.h"

namespace hone::model {
namespace {

std::vector<LoopTree> trees_of(const Program& program, const TargetSchedules& order) {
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

}  // namespace

LibraryWriter::LibraryWriter(const std::filesystem::path& folder, const std::string& name,
                             const std::string& identity)
    : folder_(folder),
      draft_(folder / fmt::format("{}.weights.{}.part", name, getpid())),
      remover_(draft_.string()),
      library_{{{name}, identity, true}} {
  make_output_folder(folder);
  weights_.open(draft_, std::ios::binary);
}

i64 LibraryWriter::store(const std::string& constant) {
  const XXH128_hash_t hash = XXH3_128bits(constant.data(), constant.size());
  const auto [stored, is_new] = offsets_.try_emplace({hash.low64, hash.high64}, weights_end_);
  if (is_new) {
    const auto bytes = static_cast<i64>(constant.size());
    weights_end_ = checked_add(weights_end_, round_up(bytes, tensor_alignment));
    weights_.seekp(weights_end_ - 1).put(0);
    weights_.seekp(stored->second).write(constant.data(), bytes);
  }
  return stored->second;
}

void LibraryWriter::add(Graph& graph, const Program& program, const TargetSchedules& target) {
  library_.interface.ports.tensors = program.ports.tensors;
  library_.interface.ports.sizes = program.ports.sizes;
  if (!graph.caches.empty()) library_.interface.context = graph.sizes[0].range.high;
  Variant variant{target.target, trees_of(program, target), program.calls, program.arena_bytes};
  std::map<i64, i64> offsets;
  for (KernelCall& call : variant.calls) {
    for (auto& [region, offset, displacement, row_bytes] : call.arguments) {
      if (region != hone_weights_file) continue;
      const auto [known, is_new] = offsets.try_emplace(offset);
      if (is_new) known->second = store(*graph.bytes_of(static_cast<int>(offset)));
      offset = known->second;
    }
  }
  library_.variants.push_back(std::move(variant));
}

/// The file starts with a checksum of the rest.
WeightsFile LibraryWriter::finish_weights() {
  if (offsets_.empty()) return {};
  weights_.flush();
  const u64 checksum = checksum_after_first_word(draft_);
  weights_.seekp(0).write(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  weights_.close();
  if (!weights_) throw input_error("cannot write {}: {}", draft_.string(), std::generic_category().message(errno));
  return {library_.interface.name() + ".weights", weights_end_, checksum};
}

std::vector<std::string> LibraryWriter::finish(bool has_array_entry) {
  library_.weights = finish_weights();
  library_.has_array_entry = has_array_entry;
  Compiler compiler;
  std::vector<std::string> names;
  for (const auto& [file, bytes] : library_files(compiler, library_))
    write_file(folder_ / names.emplace_back(file), bytes);
  if (!library_.weights.name.empty()) rename(draft_, folder_ / names.emplace_back(library_.weights.name));
  return names;
}

}  // namespace hone::model
