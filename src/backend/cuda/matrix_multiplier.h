#pragma once

#include "backend/cuda/multiplier.h"

namespace hone::cuda {

/// Multiplies on tensor cores. A warp's sums are matrices of 16 x 8. Of each, a thread has two adjacent columns in
/// two rows that are 8 apart, and the four threads of a quad have the same rows.
class MatrixMultiplier : public Multiplier {
 public:
  using Multiplier::Multiplier;

  void declare() override;
  void read(int side, const Index& start, const Index& slice) override;
  void multiply(const Index& slice) override;
  void store(const GemmPoint& corner) override {
    store(corner, [](const Index&) {});
  }

  /// All slices of two tiles. `first` is where the first one starts, or else names an array that has its fragments,
  /// by item and slice.
  using FirstTile = std::variant<Index, std::string>;
  virtual void multiply_tiles(const FirstTile& first, const Index& second);
  /// Like `store`, but it calls `before_row` in the scope of each of the thread's rows.
  void store(const GemmPoint& corner, const std::function<void(const Index& row)>& before_row);

  /// A thread has so many rows, and so many pairs of columns.
  int rows() const { return 2 * tiling_.items[0]; }
  int pairs() const { return 2 * tiling_.items[1]; }
  /// Where those are in the block's tile.
  Index row_of(const Index& row) const { return first_row(row / 2) + row % 2 * 8 + member_ / 4; }
  Index column_of(const Index& pair) const { return first_column() + pair * 8 + member_ % 4 * 2; }
  std::string sum_at(const Index& row, const Index& pair, const Index& lane) const;

 private:
  Index first_row(const Index& item) const {
    return (item * tiling_.warps[0] + warp_[0]) * GemmTiling::matrix_side;
  }
  Index first_column() const { return warp_[1] * tiling_.warp_span(1); }
  std::string_view mma_type(int side) const;
  void store_gathered(const GemmPoint& corner, const Index& item, const Index& piece,
                      const std::function<void(const Index& row)>& before_row);
  void multiply(const Index& slice, const std::function<std::string(const Index& item)>& first);
};

}  // namespace hone::cuda
