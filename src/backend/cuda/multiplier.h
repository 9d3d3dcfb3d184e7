#pragma once

#include "backend/cuda/tile_copy.h"

namespace hone::cuda {

/// Writes the code with which a block multiplies tiles that are in shared memory, and stores its sums. A tile is
/// taken in slices along K. Each slice is first read into registers, as fragments.
class Multiplier {
 public:
  /// The array of sums gets the name `sums`, and `thread` counts the threads that multiply.
  Multiplier(Writer& writer, const TiledGemm& work, const Index& thread, std::string sums);
  virtual ~Multiplier() = default;

  int slices() const { return tiling_.depth / slice_depth(gemm_, tiling_); }
  /// Declares the sums, as zeros, and the fragments.
  virtual void declare() = 0;
  /// The tile starts `start` bytes into shared memory.
  virtual void read(int side, const Index& start, const Index& slice) = 0;
  virtual void multiply(const Index& slice) = 0;
  /// Applies the epilogue to the block's tile, whose first point is `corner`.
  virtual void store(const GemmPoint& corner) = 0;

 protected:
  std::string fragments(int side) const { return sums_ + (side == 0 ? "_a" : "_b"); }
  /// Of the two sets that slices take in turn.
  std::string fragments(int side, const Index& slice) const;
  int fragment_sets() const { return reads_ahead(gemm_, tiling_) ? 2 : 1; }
  /// An operand that went through registers was rounded there.
  bool rounds(int side) const {
    return gemm_.operands[side].needs_rounding && tiling_.tiles[side].copy != Copy::registers;
  }
  void for_items(const std::function<void(const Index&, const Index&)>& body);

  static GemmPoint point_at(const GemmPoint& corner, const Index& row, const Index& column);
  Writer::Conditions is_result(const GemmPoint& corner, const Index& row, const Index& column) const;
  /// Stores `value` for the lanes that are inside the GEMM. `sum` stands for its accumulator.
  void store_lanes(const Var& lane, const GemmPoint& corner, const Index& row, const Index& column,
                   const Expr& value, const std::string& sum);

  Writer& w_;
  const Gemm& gemm_;
  const GemmTiling& tiling_;
  std::string sums_;
  std::array<SharedLayout, 2> layouts_;
  std::array<Index, 2> warp_;  ///< Its place among the block's, along the rows and the columns.
  Index member_;               ///< The thread's place in its warp.
};

/// Each thread has a tile of sums, and multiplies single elements.
std::unique_ptr<Multiplier> make_element_multiplier(Writer& writer, const TiledGemm& work, const Index& thread);

}  // namespace hone::cuda
