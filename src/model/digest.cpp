#include "model/digest.h"

#include <fmt/format.h>

#include <fstream>
#include <set>

#include "support/hash.h"

namespace hone::model {
namespace {

constexpr i64 block_bytes = 1 << 20;

i64 hash_of_file(const std::string& path) {
  u64 hash = 0;
  std::string block(block_bytes, '\0');
  for (std::ifstream file(path, std::ios::binary); file.read(block.data(), block_bytes).gcount() > 0;)
    hash = XXH3_64bits_withSeed(block.data(), file.gcount(), hash);
  return static_cast<i64>(hash);
}

}  // namespace

std::string digest_of(const ModelSpec& model, const Graph& graph) {
  Words words{hash_of_file(model.path), model.plain_arithmetic ? 1 : 0};
  if (model.quantize_activations) words[1] += 2;
  std::set<std::string> seen;
  for (int id = 0; id < graph.size(); ++id) {
    if (const std::string& file = graph[id].file; !file.empty() && seen.insert(file).second)
      words.push_back(hash_of_file(file));
  }
  for (const Port& input : graph.inputs) {
    for (const Index& length : input.lengths)
      length.is_constant() ? words.push_back(length.constant()) : length.append_to(words);
  }
  return fmt::format("{:016x}", hash_of(words));
}

}  // namespace hone::model
