#pragma once

#include "schedule/operand_tile.h"

/// What a tiling asks of a multiprocessor. The search goes by these to skip tilings that would not fit.
namespace hone {

/// The most that it takes along K.
i64 steps_of(const Gemm& gemm, const GemmTiling& tiling);
/// How many tiles of each operand shared memory holds.
int slots_of(const Gemm& gemm, const GemmTiling& tiling);
/// The terms that one instruction, or one read of shared memory, covers.
int slice_depth(const Gemm& gemm, const GemmTiling& tiling);
/// Whether each slice's operands are read from shared memory while the one before it is multiplied.
bool reads_ahead(const Gemm& gemm, const GemmTiling& tiling);

i64 shared_bytes_of(const Gemm& gemm, const GemmTiling& tiling);
/// About what the compiler will need for each thread.
int registers_of(const Gemm& gemm, const GemmTiling& tiling);

i64 shared_bytes_of(const TiledAttention& work);
int registers_of(const TiledAttention& work);

}  // namespace hone
