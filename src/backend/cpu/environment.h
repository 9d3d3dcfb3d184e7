#pragma once

#include <map>
#include <vector>

#include "backend/common/tile.h"
#include "backend/cpu/builder.h"
#include "schedule/loop_tree.h"
#include "target/target.h"

namespace hone::codegen {

/// The loop counters and buffer addresses that are in scope at one place in a generated function.
class Environment {
 public:
  Environment(Builder& builder, const LoopTree& loop_tree, const Target& machine)
      : b(builder), tree(loop_tree), target(machine), buffers(loop_tree.buffers.size()) {}

  /// Emits `body` with a loop counter bound.
  void with(VarId id, Value* value, const std::function<void()>& body);
  /// Emits a loop over [begin, end), which is not empty, with its counter bound.
  void loop(VarId id, Value* begin, Value* end, double usual_trips, const std::function<void(Value*)>& body);
  /// An element's address. One that moves evenly with the innermost loop is stepped along with it.
  Value* pointer(int buffer, const Index& address);

  /// An i64, or for an index that uses `lane_id`, a vector of `width` integers that may be narrower.
  Value* emit(const Index& index, int width = 1);
  Value* emit(const Condition& condition, int width = 1);

  Builder& b;
  const LoopTree& tree;
  const Target& target;
  std::vector<Value*> buffers;
  std::vector<Value*> sizes;
  Value* step = nullptr;  ///< In a recurrence.

  /// In the tail of a vector axis that varies, how many lanes of the last vector are in use is known only in a
  /// call.
  struct PartialVector {
    int axis = 0;
    i64 offset = 0;
    Value* lanes = nullptr;
  };
  PartialVector partial_vector;
  /// Null unless the point is that vector.
  Value* live_lanes(const TilePoint& point) const {
    const auto& [axis, offset, lanes] = partial_vector;
    return lanes && point.lanes > 1 && point.offsets[axis] == offset ? lanes : nullptr;
  }

 private:
  Value* emit_product(const Index::Term& term, int width);
  Value* emit_division(const Index::Term& term, int width);

  struct Counter {
    VarId id;
    Value* value;
    Value* begin = nullptr;  ///< These three are set only for a real loop.
    llvm::BasicBlock* before = nullptr;
    std::map<std::pair<int, Index>, llvm::PHINode*> pointers;
  };
  std::vector<Counter> counters_;  ///< Outermost first.
};

}  // namespace hone::codegen
