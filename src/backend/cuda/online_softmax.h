#pragma once

#include "backend/cuda/matrix_multiplier.h"
#include "schedule/attention.h"

namespace hone::cuda {

/// The tiles of keys that a block has to visit. Its mask leaves nothing of the others.
struct KeyTiles {
  KeyTiles(Writer& writer, const TiledAttention& work, const GemmPoint& corner);

  /// Loops over those after the first `skipped`, and gives each one's first key and its number among them.
  void for_each(Writer& writer, int skipped,
                const std::function<void(const Index& key, const Index& turn)>& body) const;

  int keys;
  Index first = 0;
  Index end;  ///< It is after `first`.
  bool are_all = true;
};

/// Writes what attention does between its two products, on the sums that their multipliers hold in registers.
class OnlineSoftmax {
 public:
  static constexpr const char* shares = "shares";

  /// It declares the state of each of the thread's rows.
  OnlineSoftmax(Writer& writer, const TiledAttention& work, const MatrixMultiplier& scores, MatrixMultiplier& mix,
                GemmPoint corner);

  /// Turns the first product's sums for the tile that starts at `key` into powers, in their place.
  void exponentiate(const Index& key);
  /// Brings the second product's sums to the scale of those, and rounds them into `shares`.
  void hand_over();
  /// Stores the block's results.
  void finish(const KeyTiles& visited);

 private:
  void for_rows(const std::function<void(const Index& row, const std::string& at)>& body);
  void for_sums(const MatrixMultiplier& of, const Index& row,
                const std::function<void(const std::string& sum, const Index& column)>& body);
  void apply_score(const Index& key, bool is_masked);
  void add_skipped_keys(const KeyTiles& visited);

  Writer& w_;
  const TiledAttention& work_;
  ScoreMask mask_;
  const MatrixMultiplier& scores_;
  MatrixMultiplier& mix_;
  GemmPoint corner_;
};

}  // namespace hone::cuda
