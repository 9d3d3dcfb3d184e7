#pragma once

#include "backend/cpu/tile_emitter.h"

namespace hone::codegen {

/// The running results of one copy of a reduction's register tile.
class Accumulators {
 public:
  /// Starts them at the identity.
  Accumulators(Environment& environment, const Nest& nest, TileShape shape);

  /// Adds the terms of one step. Its shape differs from the tile's only along reduction axes.
  void update(const TileShape& step, const Facts& facts);
  /// Stores the results. With partial results, the flags say whether this is the first and the last pass over the
  /// tile.
  void finish(Value* first_pass, Value* last_pass);
  void prefetch_results();
  /// Whether a value that has no reduction axis is other than 0 at any of the results.
  Value* is_anywhere_nonzero(const Expr& value);

 private:
  std::vector<i64> key_of(const TilePoint& point) const;
  Value* combine(Value* a, Value* b);
  /// Combines its halves until it has at most so many lanes.
  Value* narrowed(Value* vector, int width);
  Value* as_one_vector(std::vector<Value*> vectors);
  /// The total of each vector's lanes.
  std::vector<Value*> across_lanes(const std::vector<Value*>& vectors);
  void write_by_lane(const Expr& place, const Expr& epilogue, const TilePoint& point, llvm::AllocaInst* total);

  Environment& env_;
  Builder& b_;
  const Nest& nest_;
  TileShape shape_;
  bool lanes_reduce_;
  Value* identity_;
  std::vector<TilePoint> results_;
  std::map<std::vector<i64>, llvm::AllocaInst*> slots_;
  /// A second running sum for some slots. The two take turns, so that each waits only for every other term.
  std::map<std::vector<i64>, llvm::AllocaInst*> partners_;
  llvm::AllocaInst* spilled_ = nullptr;
};

}  // namespace hone::codegen
