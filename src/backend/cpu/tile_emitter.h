#pragma once

#include <span>

#include "backend/common/guards.h"
#include "backend/cpu/memory.h"

namespace hone::codegen {

/// Emits expressions at the points of one copy of a register tile, as one straight run of code.
class TileEmitter {
 public:
  TileEmitter(Environment& environment, const Nest& nest, const TileShape& shape, const Facts& facts)
      : env_(environment), b_(environment.b), memory_(environment), nest_(nest), shape_(shape), facts_(facts) {}

  /// A scalar if the lanes agree. `result` is what an epilogue's accumulator stands for.
  Value* evaluate(const Expr& expr, const TilePoint& point, Value* result = nullptr);
  /// `place` is a load or a gather that names where the value goes.
  void store(const Expr& place, const TilePoint& point, Value* value);
  /// Stores an expression's value at each of the points. `results` has one for each of them, or none.
  void store_all(const Expr& place, const Expr& value, std::span<const TilePoint> points,
                 std::span<Value* const> results = {});
  void prefetch(const Expr& place, const TilePoint& point);

 private:
  using AxisSet = u64;

  struct Context {
    const TilePoint& point;
    Value* result;
    Value* enabled = nullptr;  ///< Which lanes may read memory. Null for all.
    AxisSet guarded_axes = 0;  ///< Along these, a guard may forbid a neighbouring point's read.
  };

  Value* visit(const Expr& expr, const Context& context);
  Value* compute(const Node& node, const Context& context);
  Value* guarded(const Node& node, const Context& context);
  Value* sum_of_dots(const Node& node, const Context& context);
  Value* word(const Node& node, const Context& context);
  /// The load that the node is, if any guards around it are known to hold in all lanes. Otherwise null.
  const Node* certain_load(const Node& node, const TilePoint& point) const;
  Value* load(const Node& node, const Context& context);
  Value* displacement(const Node& gather, const Context& context);
  Value* gather(const Node& node, const Context& context);
  Access access(const Node& load, const TilePoint& point);
  AxisSet axes_of(const Index& index) const;
  AxisSet axes_of(const Node& node);

  Environment& env_;
  Builder& b_;
  Memory memory_;
  const Nest& nest_;
  const TileShape& shape_;
  const Facts& facts_;
  std::map<const Node*, AxisSet> axes_;
  std::map<const Node*, Index> addresses_;
  std::map<const Node*, Expr> displacements_;
  std::map<std::pair<const Node*, std::vector<i64>>, Value*> values_;
};

}  // namespace hone::codegen
