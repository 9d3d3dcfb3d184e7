#include "schedule/gemm_resources.h"

namespace hone {
namespace {

/// For counters, addresses and predicates, as ptxas was seen to use them.
constexpr int bookkeeping_registers = 20;
/// A 16 x 16 matrix takes so many of each thread as sums, and so many as an operand.
constexpr int sum_matrix_registers = 8;
constexpr int fragment_registers = 4;

/// For an address, and for what waits in registers.
int copying_registers(const Gemm& gemm, const GemmTiling& tiling, int side) {
  const SharedTile& shared = tiling.tiles[side];
  const OperandTile tile(gemm, tiling, side);
  const i64 waiting =
      shared.copy == Copy::registers ? ceil_div(i64{shared.vector} * gemm.bytes(side), word_bytes) : 0;
  return tile.fetches * static_cast<int>(1 + tile.height * waiting);
}

i64 tile_bytes(const TiledGemm& work, int side) {
  return OperandTile(*work.gemm, work.tiling, side).layout.bytes();
}

/// Results are gathered where the tiles were.
i64 with_results(i64 tiles, const Gemm& gemm, const GemmTiling& tiling) {
  return std::max(tiles, tiling.gathers_results
                             ? gathering_layout(gemm, tiling).bytes() * tiling.warps[0] * tiling.warps[1]
                             : 0);
}

}  // namespace

i64 steps_of(const Gemm& gemm, const GemmTiling& tiling) {
  return ceil_div(extent_of(gemm.lengths[Gemm::k]), tiling.depth);
}

int slots_of(const Gemm& gemm, const GemmTiling& tiling) {
  return static_cast<int>(std::min<i64>(tiling.stages, steps_of(gemm, tiling)));
}

int slice_depth(const Gemm& gemm, const GemmTiling& tiling) {
  if (tiling.has_tensor_cores()) return GemmTiling::matrix_depth_bytes / gemm.bytes(0);
  return tiling.tiles[0].along_k || tiling.tiles[1].along_k ? GemmTiling::terms_per_read : 1;
}

// It takes two sets of registers in turn, which for slices of several terms would be too many.
bool reads_ahead(const Gemm& gemm, const GemmTiling& tiling) {
  const int depth = slice_depth(gemm, tiling);
  return (tiling.has_tensor_cores() || depth == 1) && tiling.depth / depth % 2 == 0;
}

i64 shared_bytes_of(const Gemm& gemm, const GemmTiling& tiling) {
  const i64 tiles = slots_of(gemm, tiling) *
                    (OperandTile(gemm, tiling, 0).layout.bytes() + OperandTile(gemm, tiling, 1).layout.bytes());
  return with_results(tiles, gemm, tiling);
}

int registers_of(const Gemm& gemm, const GemmTiling& tiling) {
  const int words = bytes_of(gemm.sum_type) == 8 ? 2 : 1;
  int registers = bookkeeping_registers +
                  tiling.items[0] * tiling.items[1] * (tiling.has_tensor_cores() ? sum_matrix_registers : words);
  for (const int side : {0, 1}) {
    // The compiler frees a part of one slice's registers before it has filled all of the next one's.
    const int each =
        tiling.has_tensor_cores() ? fragment_registers * 3 / 2 : words * (tiling.tiles[side].along_k ? 3 : 2);
    registers += tiling.items[side] * each + copying_registers(gemm, tiling, side);
  }
  return registers;
}

i64 shared_bytes_of(const TiledAttention& work) {
  const i64 tiles = tile_bytes(work.scores, 0) +
                    work.scores.tiling.stages * (tile_bytes(work.scores, 1) + tile_bytes(work.mix, 1));
  return with_results(tiles, *work.mix.gemm, work.mix.tiling);
}

int registers_of(const TiledAttention& work) {
  // Each of a thread's two rows has its largest score, its total and its scale.
  constexpr int row_registers = 6;
  const GemmTiling& scores = work.scores.tiling;
  const int shares = scores.items[1] * fragment_registers;
  const int each_item =
      (scores.items[1] + work.mix.tiling.items[1]) * sum_matrix_registers + row_registers + shares / 2;
  return bookkeeping_registers + scores.items[0] * (each_item + fragment_registers) + 4 * fragment_registers +
         copying_registers(*work.scores.gemm, scores, 1) + copying_registers(*work.mix.gemm, work.mix.tiling, 1);
}

}  // namespace hone
