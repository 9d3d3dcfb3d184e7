#include "backend/cpu/accumulators.h"

#include "backend/cpu/dot.h"
#include "backend/cpu/operations.h"
#include "target/instructions.h"

namespace hone::codegen {

Accumulators::Accumulators(Environment& environment, const Nest& nest, TileShape shape)
    : env_(environment),
      b_(environment.b),
      nest_(nest),
      shape_(std::move(shape)),
      lanes_reduce_(nest.vector_axis >= 0 && nest.axes[nest.vector_axis].reduce),
      identity_(emit_constant(b_, *identity_of(nest.reducer, nest.value->type))) {
  for (int axis = 0; axis < count_of(shape_); ++axis) {
    if (nest.axes[axis].reduce && axis != nest.vector_axis) shape_[axis] = 1;
  }
  for (const TilePoint& point : points_of(nest, shape_)) {
    Value* start = b_.splat(identity_, width_for(point.lanes));
    b_.CreateStore(start, slots_[point.offsets] = b_.variable(start->getType()));
  }
  // In the tail of a range, a few rows have too few sums to hide the latency of an addition.
  constexpr size_t most_partnered = 4;
  bool is_short = false;
  for (int axis = 0; axis < count_of(shape_); ++axis)
    is_short = is_short || (nest.axes[axis].limit && !nest.axes[axis].reduce && axis != nest.vector_axis &&
                            shape_[axis] < nest.axes[axis].tile());
  if (is_short && slots_.size() <= most_partnered && nest.reducer == Reducer::sum && nest.value->op == Op::mul) {
    for (const auto& [key, slot] : slots_) {
      b_.CreateStore(b_.CreateLoad(slot->getAllocatedType(), slot),
                     partners_[key] = b_.variable(slot->getAllocatedType()));
    }
  }
  TileShape spatial = shape_;
  if (lanes_reduce_) spatial[nest.vector_axis] = 1;
  results_ = points_of(nest, spatial);
}

std::vector<i64> Accumulators::key_of(const TilePoint& point) const {
  std::vector<i64> key = point.offsets;
  for (int axis = 0; axis < count_of(key); ++axis) {
    if (nest_.axes[axis].reduce && axis != nest_.vector_axis) key[axis] = 0;
  }
  return key;
}

Value* Accumulators::combine(Value* a, Value* b) {
  return emit_operation(b_, combiner_of(nest_.reducer), nest_.value->type, {a, b});
}

void Accumulators::update(const TileShape& step, const Facts& facts) {
  std::vector<TilePoint> points = points_of(nest_, step);
  std::erase_if(points, [&](const TilePoint& point) { return adds_nothing(nest_, point, facts); });
  order_for_reuse(env_.tree, nest_, points);
  TileEmitter tile(env_, nest_, step, facts);
  for (const TilePoint& point : points) {
    llvm::AllocaInst* slot = slots_.at(key_of(point));
    Value* running = b_.CreateLoad(slot->getAllocatedType(), slot);
    const int width = Builder::width_of(running);
    // Where the lanes are terms of one sum, those that are not in use have to add nothing.
    Value* used = !lanes_reduce_           ? nullptr
                  : env_.live_lanes(point) ? b_.first_lanes(env_.live_lanes(point), width)
                  : point.lanes < width    ? b_.first_lanes(point.lanes, width)
                                           : nullptr;
    if (nest_.value->kind == Node::Kind::dot) {
      std::array<Value*, 2> words{};
      for (const int side : {0, 1})
        words[side] = b_.lanes_of(tile.evaluate(nest_.value->args[side], point), 0, width);
      for (Value*& word : words) {
        if (used) word = b_.CreateSelect(used, word, llvm::Constant::getNullValue(word->getType()));
      }
      b_.CreateStore(emit_dots(b_, env_.target, *nest_.value, running, {words}), slot);
      continue;
    }
    Value* term = b_.lanes_of(tile.evaluate(nest_.value, point), 0, width);
    if (used) term = b_.CreateSelect(used, term, b_.splat(identity_, width));
    if (const auto partner = partners_.find(key_of(point)); partner != partners_.end()) {
      b_.CreateStore(b_.CreateLoad(running->getType(), partner->second), slot);
      slot = partner->second;
    }
    b_.CreateStore(combine(running, term), slot);
  }
}

Value* Accumulators::narrowed(Value* vector, int width) {
  for (int half = Builder::width_of(vector) / 2; half >= width; half /= 2)
    vector = combine(b_.lanes_of(vector, 0, half), b_.lanes_of(vector, half, half));
  return vector;
}

Value* Accumulators::as_one_vector(std::vector<Value*> vectors) {
  // Only the last vector can be narrower than the rest.
  if (const int narrow = Builder::width_of(vectors.back()); narrow < Builder::width_of(vectors.front())) {
    Value* last = vectors.back();
    vectors.pop_back();
    return combine(narrowed(as_one_vector(std::move(vectors)), narrow), last);
  }
  for (size_t done = 0; done + 1 < vectors.size(); done += 2)
    vectors.push_back(combine(vectors[done], vectors[done + 1]));
  return vectors.back();
}

/// Several vectors share the work: zipping two of them and combining the halves leaves one that serves both.
std::vector<Value*> Accumulators::across_lanes(const std::vector<Value*>& vectors) {
  const int block = Builder::block_bytes / bytes_of(nest_.value->type);
  const bool can_share =
      b_.options.can.moves_lanes && bytes_of(nest_.value->type) >= 4 && Builder::width_of(vectors[0]) >= block;
  std::vector<Value*> totals;
  while (totals.size() < vectors.size()) {
    const int count = can_share ? std::min(block, count_of(vectors) - count_of(totals)) : 1;
    const std::span group = std::span(vectors).subspan(totals.size(), count);
    if (count == 1) {
      totals.push_back(narrowed(group[0], 1));
      continue;
    }
    std::vector<Value*> left =
        mapped(numbers_below(block), [&](int at) { return narrowed(group[at % count], 2 * block); });
    for (int run = 1; run < block; run *= 2) {
      left = mapped(numbers_below(count_of(left) / 2), [&](int pair) {
        const auto half = [&](bool high) { return b_.zip(left[2 * pair], left[2 * pair + 1], run, block, high); };
        Value* low = half(false);
        return combine(low, half(true));
      });
    }
    Value* all = narrowed(left[0], block);
    for (int at = 0; at < count; ++at) totals.push_back(b_.lanes_of(all, at, 1));
  }
  return totals;
}

void Accumulators::finish(Value* first_pass, Value* last_pass) {
  std::vector<llvm::AllocaInst*> totals;
  const auto read = [&](llvm::AllocaInst* slot) -> Value* { return b_.CreateLoad(slot->getAllocatedType(), slot); };
  for (const auto& [key, partner] : partners_)
    b_.CreateStore(combine(read(slots_.at(key)), read(partner)), slots_.at(key));
  std::vector<Value*> unfinished;
  for (const TilePoint& point : results_) {
    if (!lanes_reduce_) {
      totals.push_back(slots_.at(point.offsets));
      continue;
    }
    std::vector<Value*> vectors;
    std::vector<i64> key = point.offsets;
    for (i64& offset = key[nest_.vector_axis]; offset < shape_[nest_.vector_axis]; offset += nest_.lanes) {
      vectors.push_back(read(slots_.at(key)));
    }
    unfinished.push_back(as_one_vector(std::move(vectors)));
  }
  for (Value* total : lanes_reduce_ ? across_lanes(unfinished) : std::vector<Value*>())
    b_.CreateStore(total, totals.emplace_back(b_.variable(identity_->getType())));

  const Facts no_facts;
  const auto for_each_result =
      [&](const std::function<void(TileEmitter&, const TilePoint&, llvm::AllocaInst*)>& emit) {
        TileEmitter tile(env_, nest_, shape_, no_facts);
        for (size_t at = 0; at < results_.size(); ++at) emit(tile, results_[at], totals[at]);
      };
  const auto write = [&](const Expr& place, const Expr& epilogue) {
    if (epilogue && has_vectors_for(epilogue, env_.target))
      return TileEmitter(env_, nest_, shape_, no_facts).store_all(place, epilogue, results_, mapped(totals, read));
    for_each_result([&](TileEmitter& tile, const TilePoint& point, llvm::AllocaInst* total) {
      if (epilogue && point.lanes > 1) return write_by_lane(place, epilogue, point, total);
      tile.store(place, point, epilogue ? tile.evaluate(epilogue, point, read(total)) : read(total));
    });
  };
  if (nest_.partial) {
    b_.branch(b_.CreateNot(first_pass), [&] {
      for_each_result([&](TileEmitter& tile, const TilePoint& point, llvm::AllocaInst* total) {
        b_.CreateStore(combine(read(total), tile.evaluate(nest_.partial, point)), total);
      });
    });
  }
  if (!nest_.partial || (nest_.partial == nest_.result && !nest_.epilogue))
    return write(nest_.result, nest_.epilogue);
  b_.branch(last_pass, [&] { write(nest_.result, nest_.epilogue); }, [&] { write(nest_.partial, nullptr); });
}

/// For an epilogue that the target has no vector instructions for. It loops over the lanes, since LLVM would
/// scalarise and unroll them, which takes minutes.
void Accumulators::write_by_lane(const Expr& place, const Expr& epilogue, const TilePoint& point,
                                 llvm::AllocaInst* total) {
  const auto at_lane = [&](const Var& var) {
    return var.id == nest_.axes[nest_.vector_axis].offset.id ? Index(var) + Var{written_lane_id, point.lanes}
                                                             : Index(var);
  };
  llvm::Type* vector = total->getAllocatedType();
  if (!spilled_) spilled_ = b_.variable(Builder::widened(vector->getScalarType(), nest_.lanes));
  b_.CreateStore(b_.CreateLoad(vector, total), spilled_);
  Value* live = env_.live_lanes(point);
  env_.loop(written_lane_id, b_.index(0), live ? live : b_.index(point.lanes), point.lanes, [&](Value* lane) {
    const Facts no_facts;
    TileEmitter tile(env_, nest_, shape_, no_facts);
    const TilePoint one{point.offsets};
    const std::array moved{substitute(place, at_lane), substitute(epilogue, at_lane)};
    Value* sum = b_.CreateLoad(vector->getScalarType(), b_.CreateGEP(vector->getScalarType(), spilled_, lane));
    tile.store(moved[0], one, tile.evaluate(moved[1], one, sum));
  });
}

Value* Accumulators::is_anywhere_nonzero(const Expr& value) {
  const Facts no_facts;
  TileEmitter tile(env_, nest_, shape_, no_facts);
  const Expr test = make_op(Op::not_equal, {value, make_integer(value->type, 0)});
  Value* any = b_.getFalse();
  for (const TilePoint& point : results_) {
    // Lanes that are not in use may be poison. If they seem to be set, that only costs time.
    Value* holds = b_.CreateFreeze(tile.evaluate(test, point));
    const int width = Builder::width_of(holds);
    any = b_.CreateOr(
        width > 1 ? b_.CreateOrReduce(b_.CreateAnd(holds, b_.first_lanes(point.lanes, width))) : holds, any);
  }
  return any;
}

void Accumulators::prefetch_results() {
  const Facts no_facts;
  TileEmitter tile(env_, nest_, shape_, no_facts);
  const i64 line_elements = 64 / bytes_of(nest_.result->type);
  for (const TilePoint& point : results_) {
    if (point.lanes > 1 && point.offsets[nest_.vector_axis] % line_elements == 0) {
      tile.prefetch(nest_.partial ? nest_.partial : nest_.result, point);
    }
  }
}

}  // namespace hone::codegen
