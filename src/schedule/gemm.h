#pragma once

#include "schedule/schedule.h"

namespace hone {

/// A sum of products, reindexed as a batch of GEMMs. Each of its four variables runs through several of
/// the stage's axes, so a convolution is one too.
struct Gemm {
  enum Variable : std::uint8_t { row, column, batch, k };

  struct Operand {
    Expr value;            ///< As shared memory holds it, before it is widened.
    bool along_k = true;   ///< Whether it is K-major in global memory, and so is best read along K.
    i64 stride = 1;        ///< In that direction, in elements.
    int widest = 1;        ///< The most elements that one aligned vector load can fetch.
    bool is_copy = false;  ///< A plain load, perhaps padded with zeros.
  };

  std::array<Index, 4> lengths{1, 1, 1, 1};
  std::array<i64, 4> extents{1, 1, 1, 1};  ///< Those at the anchor, which the search goes by.
  std::array<Operand, 2> operands;         ///< The first has the rows, and the second the columns.
  bool rounds_to_tf32 = false;
  Type sum_type = Type::f32;
  Expr epilogue;
  Expr result;

  int bytes(int side) const { return bytes_of(operands[side].value->type); }
  bool suits_tensor_cores() const;
};

/// Null if the stage is no sum of products, or if neither operand is reused across its results.
std::shared_ptr<const Gemm> match_gemm(const Schedule& schedule, int tensor);

std::shared_ptr<const Gemm> gemm_at_sizes(Gemm gemm, const SizeValues& values);

/// One operand's tile in shared memory, and how a block fetches it.
struct TileLayout {
  TileLayout(const Gemm& gemm, const GemmTiling& tiling, int side);

  int pitch;  ///< In elements. It is an odd multiple of 16 bytes, so that rows start in different banks.
  i64 bytes;
  int run;      ///< The tile's length in the direction in which global memory is read.
  int vectors;  ///< In the whole tile.
  int fetches;  ///< Vectors that each thread loads.
};

/// The most that it takes along K.
i64 steps_of(const Gemm& gemm, const GemmTiling& tiling);
i64 shared_bytes_of(const Gemm& gemm, const GemmTiling& tiling);
/// About what the compiler will need for each thread.
int registers_of(const Gemm& gemm, const GemmTiling& tiling);
bool can_share(const Gemm& gemm, const GemmTiling& tiling, int side, const SharedTile& tile);

}  // namespace hone
