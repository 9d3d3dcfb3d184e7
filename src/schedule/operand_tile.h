#pragma once

#include "schedule/gemm.h"

namespace hone {

/// Where a tile's elements lie in shared memory. A line is a row of the tile, in the direction in which it is
/// contiguous there. Both forms put the same 16 bytes of eight adjacent lines in different banks.
///
/// Padded, lines are an odd multiple of 16 bytes apart. Swizzled, they are cut into panels of 32, 64 or 128 bytes,
/// and within a panel each 16 bytes are moved by an exclusive or with the line's number. That wastes no memory, and
/// is the layout that Hopper's hardware reads and writes.
struct SharedLayout {
  /// A swizzle repeats after so many bytes at most.
  static constexpr int swizzle_period = 1024;

  int element_bytes = 0;
  bool along_k = true;
  int lines = 0;
  int line_bytes = 0;
  int panel_bytes = 0;  ///< 0 if it is padded.

  /// An element is `outer + (inner ^ key)` bytes into the tile.
  struct Offset {
    Index outer;
    Index inner;
    Index key;
  };

  int pitch_bytes() const;
  i64 bytes() const;
  Offset offset_of(const Index& across, const Index& term) const;
};

/// One operand's tile, and how a block's threads share the work of fetching it. Each takes patches of `height`
/// vectors that lie side by side in global memory. A patch is higher than one only so that it can be transposed in
/// registers.
struct OperandTile {
  OperandTile(const Gemm& gemm, const GemmTiling& tiling, int side);

  /// Where a patch starts in the tile: along global memory's lines, and across them.
  struct Patch {
    Index along;
    Index across;
  };
  /// Adjacent threads take adjacent numbers.
  Patch patch(const Index& number) const;

  SharedLayout layout;
  int vector;
  bool transposes;  ///< Its lines run across those of global memory.
  int run;          ///< The tile's length in the direction in which global memory is read,
  int runs;         ///< and in the other.
  int height = 1;
  int patches;  ///< In the whole tile.
  int fetches;  ///< Patches that each thread takes.
};

/// Where a warp gathers results before it stores them: so many columns of 16 rows.
SharedLayout gathering_layout(const Gemm& gemm, const GemmTiling& tiling);

bool can_share(const Gemm& gemm, const GemmTiling& tiling, int side, const SharedTile& tile);
bool can_gather_results(const Gemm& gemm, const GemmTiling& tiling);
/// A quad's results fill a sector by themselves if they take four bytes each.
bool gains_from_gathering(const Gemm& gemm, const GemmTiling& tiling);

}  // namespace hone
