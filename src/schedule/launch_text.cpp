#include <fmt/format.h>
#include <fmt/ranges.h>

#include "kernel/ir/print.h"
#include "schedule/loop_tree.h"

namespace hone {
namespace {

/// Its first operand is in shared memory unless `first_side` is 1. It ends where the result has to be named.
std::string gemm_text(const TiledGemm& work, Names& names, int first_side) {
  static constexpr std::array variables{"m", "n", "batch", "k"};
  static constexpr std::array copies{"through registers", "by asynchronous copies"};
  names.var = [](VarId id) { return variables[id]; };
  const Gemm& gemm = *work.gemm;
  const GemmTiling& tiling = work.tiling;
  const auto length = [&](int variable) { return to_text(gemm.lengths[variable], names); };
  std::string text = fmt::format("  product of m < {}, n < {}, k < {}, batch < {}:\n", length(Gemm::row),
                                 length(Gemm::column), length(Gemm::k), length(Gemm::batch));
  text += fmt::format(
      "    block {} x {} x {} in {} stages, warp {} x {}, {}\n", tiling.span(0), tiling.span(1), tiling.depth,
      tiling.stages, tiling.warp_span(0), tiling.warp_span(1),
      tiling.has_tensor_cores() ? "on tensor cores" : fmt::format("thread {}", fmt::join(tiling.items, " x ")));
  for (int side = first_side; side < 2; ++side) {
    const SharedTile& tile = tiling.tiles[side];
    text += fmt::format("    shared along {}{}, {} at a time {}: {}\n", variables[tile.along_k ? Gemm::k : side],
                        tile.swizzled ? " and swizzled" : "", tile.vector, copies[static_cast<int>(tile.copy)],
                        to_text(gemm.operands[side].value, names));
  }
  return text + (tiling.gathers_results ? "    through shared memory, " : "    ");
}

std::string work_text(const TiledGemm& work, Names names, int first_side = 0) {
  const std::string text = gemm_text(work, names, first_side);
  return text + fmt::format("{} = {}\n", to_text(work.gemm->result, names), to_text(work.gemm->epilogue, names));
}

std::string work_text(const TiledAttention& work, Names names) {
  const std::string scores = gemm_text(work.scores, names, 0);
  return fmt::format("{}score = {}\n  online softmax along n, whose shares{} are the first operand of the\n{}",
                     scores, to_text(work.scores.gemm->epilogue, names),
                     work.normalises ? ", over their total," : "", work_text(work.mix, names, 1));
}

std::string work_text(const TeamWork& work, Names names) {
  names.var = [&](VarId id) {
    for (const RowAxis& axis : work.rows) {
      if (axis.var.id == id) return axis.name;
    }
    return fmt::format("k.{}", id);
  };
  std::string text = fmt::format("  teams of {}, vectors of {}", work.teams.team, work.teams.vector);
  for (const RowAxis& axis : work.rows)
    text += fmt::format(", {} < {} in tiles of {}", axis.name, to_text(axis.length, names), axis.tile);
  text += ":\n";
  for (const Pass& pass : work.passes) {
    text += "    ";
    for (size_t at = 0; at < pass.inner.size(); ++at)
      text += fmt::format("for {} < {}: ", names.var(pass.inner[at].id), to_text(pass.inner_lengths[at], names));
    const std::string result = to_text(pass.result, names);
    text += fmt::format("{} {}= {}\n", pass.epilogue ? "result" : result, name_of(pass.reducer),
                        to_text(pass.value, names));
    if (pass.epilogue) text += fmt::format("    {} = {}\n", result, to_text(pass.epilogue, names));
  }
  return text;
}

}  // namespace

std::string launches_to_text(const LoopTree& tree) {
  const Names names{nullptr, [&](int id) { return tree.buffers[id].name; }, tree.sizes};
  std::string text;
  for (const Launch& launch : tree.gpu().launches) {
    text += fmt::format("launch {} blocks of {} threads, with {} bytes shared{}:\n", launch.blocks, launch.threads,
                        launch.shared_bytes, launch.ahead_of_time ? ", ahead of time" : "");
    text += std::visit([&](const auto& work) { return work_text(work, names); }, launch.work);
  }
  return text;
}

}  // namespace hone
