#pragma once

#include <array>
#include <cstdint>
#include <memory>

/// How a stage is laid on a GPU's threads.
namespace hone {

constexpr int warp_size = 32;
constexpr int most_block_threads = 1024;
constexpr int widest_access_bytes = 16;
/// The least that global memory moves.
constexpr int sector_bytes = 32;
/// Shared memory has 32 banks of four bytes, and serves one word from each in a cycle.
constexpr int all_banks_bytes = 128;

/// A team is a group of adjacent threads that computes one register tile, splitting its reduction or row.
struct TeamTiling {
  int threads = 256;
  int team = 1;
  int vector = 1;  ///< Along the axes that a team splits, or for a team of one, along the tile's last axis.
  int unroll = 1;
};

/// What moves an operand's tile from global to shared memory.
enum class Copy : std::uint8_t {
  registers,  ///< Loads, which wait there while an earlier tile is multiplied. They can convert and transpose.
  async,      ///< cp.async.
};

/// What multiplies two tiles.
enum class Mma : std::uint8_t {
  fma,   ///< Each thread's own multiply-adds.
  warp,  ///< mma.sync, on fragments that ldmatrix has read.
};

/// How one operand of a GEMM gets into shared memory, and lies there.
struct SharedTile {
  bool along_k = true;  ///< Whether it is K-major there.
  int vector = 1;
  Copy copy = Copy::registers;
  bool swizzled = false;  ///< Or else padded. See `SharedLayout`.
};

/// A block computes a tile of a GEMM. Of each pair, the first is for rows and the second for columns.
struct GemmTiling {
  static constexpr int matrix_side = 16;
  static constexpr int matrix_depth_bytes = 32;
  static constexpr int terms_per_read = 4;

  Mma mma = Mma::fma;
  std::array<int, 2> warps{1, 1};
  std::array<int, 2> lanes{1, 1};  ///< Not with tensor cores.
  std::array<int, 2> items{1, 1};  ///< Elements of a thread, or with tensor cores, square matrices of a warp.
  int depth = 8;                   ///< The tile's extent along K.
  std::array<SharedTile, 2> tiles;
  int stages = 2;
  int group = 1;     ///< Threadblock swizzle: this many rows of blocks take the columns together, for L2 reuse.
  int resident = 1;  ///< Blocks that the compiler has to fit in a multiprocessor's registers.
  bool gathers_results = false;  ///< Through shared memory, so that narrow ones are stored in whole sectors.

  bool has_tensor_cores() const { return mma != Mma::fma; }
  bool uses(Copy copy) const { return tiles[0].copy == copy || tiles[1].copy == copy; }
  int multiplying_threads() const { return warp_size * warps[0] * warps[1]; }
  int copying_threads() const { return multiplying_threads(); }
  int threads() const { return multiplying_threads(); }
  int warp_span(int side) const { return items[side] * (has_tensor_cores() ? matrix_side : lanes[side]); }
  int span(int side) const { return warps[side] * warp_span(side); }
  /// Adjacent items that a thread reads at once.
  int run(int side) const { return tiles[side].along_k || items[side] % 2 != 0 ? 1 : items[side] % 4 == 0 ? 4 : 2; }
};

struct Gemm;

/// A stage that is computed as a GEMM, and how.
struct TiledGemm {
  std::shared_ptr<const Gemm> gemm;
  GemmTiling tiling;
};

/// Two GEMMs with a softmax between them, in one launch that never stores the scores. A block takes some rows
/// through all keys, a tile at a time. It keeps the largest score so far of each row, and rescales its sums when
/// that grows.
struct TiledAttention {
  /// Its columns are the keys, and its tile has all of K. Its epilogue gives the score, and it stores nothing.
  TiledGemm scores;
  /// Its K is the keys, and its tile has all columns. Its first operand, the shares, comes from registers.
  TiledGemm mix;
  int total = -1;           ///< The sum of a row's shares, if the epilogue of `mix` reads that tensor.
  bool normalises = false;  ///< The shares are to be divided by that sum.
};

}  // namespace hone
