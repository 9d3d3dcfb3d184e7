#pragma once

#include "backend/cuda/writer.h"

namespace hone::cuda {

/// The values of a GEMM's four variables, by `Gemm::Variable`.
using GemmPoint = std::array<Index, 4>;

/// The condition for a variable to be inside the GEMM, at `offset` in a tile of `span` that starts at `origin`.
Condition is_inside(const Gemm& gemm, int variable, const Index& origin, const Index& offset, int span);

/// Writes the code with which a block's threads move one operand's tiles into shared memory. What lies outside the
/// GEMM is filled with zeros, so a tile that lies wholly past its end costs no branch.
class TileCopy {
 public:
  /// `thread` counts the threads that copy.
  TileCopy(Writer& writer, const Gemm& gemm, const GemmTiling& tiling, int side, Index thread);

  const SharedLayout& layout() const { return tile_.layout; }
  bool is_async() const { return shared_.copy != Copy::registers; }

  /// Starts on the tile whose first point is `corner`. It goes `start` bytes into shared memory.
  void begin(const GemmPoint& corner, const Index& start) {
    aim(corner, start);
    is_async() ? issue(0, 1) : load();
  }
  /// Or else this, and then `issue` for each of some equal parts, which lets other work stand between them.
  void aim(const GemmPoint& corner, const Index& start);
  void issue(const Index& part, int parts);
  /// Stores what has waited in registers. It has to come in the same scope as `begin`.
  void finish();

 private:
  struct Patch : OperandTile::Patch {
    Condition exists;
  };

  Patch patch_of(const Index& fetch) const;
  Expr value_at(const Patch& patch, const Index& along, int line) const;
  std::string place_of(const Patch& patch, const Index& along) const;
  void load();
  void store(const Patch& patch, std::span<const Writer::Fetched> lines);
  void transpose_bytes(const Patch& patch, std::span<const Writer::Fetched> lines);

  Writer& w_;
  const Gemm& gemm_;
  const GemmTiling& tiling_;
  int side_;
  const Gemm::Operand& operand_;
  const SharedTile& shared_;
  OperandTile tile_;
  Index thread_;
  GemmPoint corner_;
  Index start_;
  std::vector<Writer::Fetched> waiting_;  ///< Each patch's lines in turn.
};

}  // namespace hone::cuda
