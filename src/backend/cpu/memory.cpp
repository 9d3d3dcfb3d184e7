// Turns an access by the lanes of a vector into instructions, according to the stride between the lanes: a
// broadcast, a contiguous load, a few loads and a shuffle, a transpose, or else one element at a time. None of
// them touches memory outside the elements that are asked for.
#include "backend/cpu/memory.h"

#include "backend/common/tile.h"
#include "backend/cpu/hvx.h"

namespace hone::codegen {
namespace {

Index lane_address(const Access& access, int lane) {
  return access.address.substitute([&](const Var& var) { return var.id == lane_id ? Index(lane) : Index(var); });
}

/// Transposes 16-byte blocks in place, and then moves the blocks: each step is one instruction on x86 and on Arm.
void transpose(Builder& b, std::vector<Value*>& rows, int element_bytes) {
  const int width = count_of(rows);
  const int block = std::min(width, Builder::block_bytes / element_bytes);
  const auto rounds = [&](int count, int group, int span, int distance) {
    for (int round = 1; round < count; round *= 2) {
      std::vector<Value*> next(rows.size());
      for (int row = 0; row < width; ++row) {
        const int position = row / distance % count;
        const int first = row + (position / 2 - position) * distance;
        next[row] = b.zip(rows[first], rows[first + count / 2 * distance], group, span, position % 2 == 1);
      }
      rows = std::move(next);
    }
  };
  rounds(block, 1, block, 1);
  rounds(width / block, block, width, block);
}

}  // namespace

Value* Memory::pointer(int buffer, const Index& address) {
  const Index moving = address.without_constant();
  Value*& base = bases_[{buffer, moving}];
  if (!base) {
    // The rows of a tile may lie a run-time size apart. They still share one pointer that the loop moves on.
    Index apart;
    for (const Index::Term& term : moving.terms()) {
      if (!env_.sizes.empty() && !term.atom().has_loop_variables()) apart.add(term.atom(), term.coefficient);
    }
    base = apart.is_constant()
               ? displaced(buffer, env_.pointer(buffer, moving))
               : b_.CreateGEP(element_type(buffer), pointer(buffer, moving - apart), env_.emit(apart));
  }
  return address.constant() == 0 ? base : b_.CreateGEP(element_type(buffer), base, b_.index(address.constant()));
}

Value* Memory::displaced(int buffer, Value* pointer) {
  return displacement_ ? b_.CreateGEP(element_type(buffer), pointer, displacement_) : pointer;
}

Value* Memory::pointer_or_zeros(Value* wanted, Value* enabled) {
  if (!enabled || enabled == b_.getTrue()) return wanted;
  auto* type = llvm::ArrayType::get(b_.getInt64Ty(), 256);
  Value* zeros = b_.module().getOrInsertGlobal("zeros", type, [&] {
    return new llvm::GlobalVariable(b_.module(), type, true, llvm::GlobalValue::PrivateLinkage,
                                    llvm::ConstantAggregateZero::get(type), "zeros");
  });
  return b_.CreateSelect(enabled, wanted, zeros);
}

Value* Memory::load_run(int buffer, const Index& first, int count, int width, Value* enabled) {
  llvm::Type* type = Builder::widened(element_type(buffer), width);
  const bool by_lane = enabled && Builder::width_of(enabled) > 1;
  Value* from = pointer_or_zeros(pointer(buffer, first), by_lane ? nullptr : enabled);
  if (by_lane || (count < width && env_.target.masked_loads && alignment(buffer).value() >= 4)) {
    Value* mask = by_lane ? b_.CreateAnd(enabled, b_.first_lanes(count, width)) : b_.first_lanes(count, width);
    return b_.CreateMaskedLoad(type, from, alignment(buffer), mask, llvm::Constant::getNullValue(type));
  }
  if (is_hvx_part(buffer, count)) return hvx::load_part(b_, element_type(buffer), from, count, width);
  Value* run = b_.CreateAlignedLoad(Builder::widened(element_type(buffer), count), from, alignment(buffer));
  return b_.lanes_of(run, 0, width);
}

/// A load with a small stride. It shuffles one vector at a time, since LLVM scalarises a shuffle of a wider one.
Value* Memory::pick_from_run(const Access& access, int stride, Value* enabled) {
  const int lanes = access.lanes;
  const int width = width_for(lanes);
  const int count = std::abs(stride) * (lanes - 1) + 1;
  const Index lowest = lane_address(access, stride < 0 ? lanes - 1 : 0);
  Value* picked = nullptr;
  for (int covered = 0; covered < count; covered += width) {
    // The last vector overlaps the one before it, so that it ends with the run.
    const int start = std::min(covered, std::max(0, count - width));
    llvm::SmallVector<int> picks(width, -1);
    llvm::SmallVector<int> owners(width, width);
    for (int lane = 0; lane < lanes; ++lane) {
      const int position = stride < 0 ? lanes - 1 - lane : stride * lane;
      if (position < covered) picks[lane] = width + lane;
      if (position < covered || position >= start + width) continue;
      picks[lane] = position - start;
      owners[position - start] = lane;
    }
    Value* wanted = enabled;
    if (enabled && Builder::width_of(enabled) > 1) {
      wanted = b_.CreateShuffleVector(enabled, llvm::Constant::getNullValue(enabled->getType()), owners);
    }
    Value* part = load_run(access.buffer, lowest + start, std::min(count, width), width, wanted);
    picked = b_.CreateShuffleVector(part, picked ? picked : part, picks);
  }
  return picked;
}

bool Memory::is_hvx_part(int buffer, int count) const {
  return !b_.options.can.partial_vectors && hvx::is_part(count * static_cast<i64>(alignment(buffer).value()));
}

void Memory::for_each_lane(const Access& access, const std::function<void(Value*, Value*)>& visit) {
  const Index address = access.address.substitute(
      [&](const Var& var) { return var.id == lane_id ? Index(Var{gathered_lane_id, access.lanes}) : Index(var); });
  env_.loop(gathered_lane_id, b_.index(0), access.live ? access.live : b_.index(access.lanes), access.lanes,
            [&](Value* lane) { visit(lane, displaced(access.buffer, env_.pointer(access.buffer, address))); });
}

Value* Memory::gather_in_a_loop(const Access& access, Value* enabled) {
  llvm::Type* element = element_type(access.buffer);
  llvm::Type* type = Builder::widened(element, width_for(access.lanes));
  Value* lanes = b_.variable(type);
  const bool by_lane = enabled && Builder::width_of(enabled) > 1;
  // Each lane's slot first holds its mask, which the loaded element then replaces.
  if (by_lane) b_.CreateStore(b_.CreateSExt(enabled, type), lanes);
  for_each_lane(access, [&](Value* lane, Value* from) {
    Value* place = b_.CreateGEP(element, lanes, lane);
    Value* allowed = by_lane ? b_.CreateIsNotNull(b_.CreateLoad(element, place)) : enabled;
    b_.CreateStore(b_.CreateLoad(element, pointer_or_zeros(from, allowed)), place);
  });
  return b_.CreateLoad(type, lanes);
}

Value* Memory::only_live(const Access& access, Value* enabled) {
  if (!access.live) return enabled;
  const int width = width_for(access.lanes);
  Value* live = b_.first_lanes(access.live, width);
  return enabled ? b_.CreateAnd(live, b_.splat(enabled, width)) : live;
}

Value* Memory::load_fresh(const Access& access, Value* enabled) {
  // The first lane is always in use, so an element that all lanes share needs no mask of its own.
  if (access.address.uses(lane_id) || (enabled && Builder::width_of(enabled) > 1))
    enabled = only_live(access, enabled);
  const int lanes = access.lanes;
  const int width = width_for(lanes);
  const std::optional<i64> stride = access.address.stride_of(lane_id);
  const bool by_lane = enabled && Builder::width_of(enabled) > 1;
  if (stride == 0) {
    if (by_lane) enabled = b_.CreateOrReduce(b_.CreateAnd(enabled, b_.first_lanes(lanes, width)));
    return load_run(access.buffer, access.address, 1, 1, enabled);
  }
  if (!b_.options.can.moves_lanes && (stride != 1 || by_lane)) return gather_in_a_loop(access, enabled);
  if (stride == 1) return load_run(access.buffer, lane_address(access, 0), lanes, width, enabled);
  if (stride && is_picked_from_a_run(*stride)) return pick_from_run(access, static_cast<int>(*stride), enabled);
  Value* vector = llvm::Constant::getNullValue(Builder::widened(element_type(access.buffer), width));
  for (int lane = 0; lane < lanes; ++lane) {
    Value* lane_enabled = by_lane ? b_.CreateExtractElement(enabled, lane) : enabled;
    if (lane_enabled == b_.getFalse()) continue;
    vector = b_.CreateInsertElement(vector, load({access.buffer, lane_address(access, lane)}, lane_enabled), lane);
  }
  return vector;
}

Value* Memory::load(const Access& access, Value* enabled) {
  if (enabled && enabled != b_.getTrue()) return load_fresh(access, enabled);
  const bool is_vector = access.address.uses(lane_id);
  Value*& known =
      loaded_[{access.buffer, access.address, is_vector ? access.lanes : 1, is_vector ? access.live : nullptr}];
  if (!known) known = load_fresh(access, nullptr);
  return known;
}

Value* Memory::load_displaced(const Access& access, Value* elements, Value* enabled) {
  if (Builder::width_of(elements) == 1) {
    Memory further(env_);
    further.displacement_ = elements;
    return further.load(access, enabled);
  }
  enabled = only_live(access, enabled);
  const bool by_lane = enabled && Builder::width_of(enabled) > 1;
  Value* vector =
      llvm::Constant::getNullValue(Builder::widened(element_type(access.buffer), width_for(access.lanes)));
  for (int lane = 0; lane < access.lanes; ++lane) {
    Value* element =
        load_displaced({access.buffer, lane_address(access, lane)}, b_.CreateExtractElement(elements, lane),
                       by_lane ? b_.CreateExtractElement(enabled, lane) : enabled);
    vector = b_.CreateInsertElement(vector, element, lane);
  }
  return vector;
}

Value* Memory::load_column(const Access& access, int column) {
  if (const auto known = loaded_.find({access.buffer, access.address, access.lanes, access.live});
      known != loaded_.end()) {
    return known->second;
  }
  std::vector<Value*> rows;
  rows.reserve(access.lanes);
  for (int lane = 0; lane < access.lanes; ++lane) {
    Value* is_live = access.live && lane > 0 ? b_.CreateICmpSGT(access.live, b_.index(lane)) : nullptr;
    rows.push_back(
        load_run(access.buffer, lane_address(access, lane) - column, access.lanes, access.lanes, is_live));
  }
  transpose(b_, rows, static_cast<int>(alignment(access.buffer).value()));
  for (int at = 0; at < access.lanes; ++at)
    loaded_[{access.buffer, access.address + (at - column), access.lanes, access.live}] = rows[at];
  return rows[column];
}

void Memory::store_by_lane(const Access& access, Value* value) {
  llvm::Type* element = element_type(access.buffer);
  const int width = width_for(access.lanes);
  Value* lanes = b_.variable(Builder::widened(element, width));
  b_.CreateStore(b_.splat(value, width), lanes);
  for_each_lane(access, [&](Value* lane, Value* to) {
    b_.CreateStore(b_.CreateLoad(element, b_.CreateGEP(element, lanes, lane)), to);
  });
}

void Memory::store(const Access& access, Value* value) {
  const int width = width_for(access.lanes);
  const llvm::Align align = alignment(access.buffer);
  const bool is_run = access.address.stride_of(lane_id) == 1;
  if (access.live && is_run && env_.target.masked_loads && align.value() >= 4) {
    b_.CreateMaskedStore(b_.splat(value, width), pointer(access.buffer, lane_address(access, 0)), align,
                         only_live(access, nullptr));
    return;
  }
  if (access.live || (!is_run && access.lanes > 1 && !b_.options.can.moves_lanes))
    return store_by_lane(access, value);
  if (access.address.stride_of(lane_id) != 1) {
    for (int lane = 0; lane < access.lanes; ++lane) {
      Value* element = Builder::width_of(value) == 1 ? value : b_.CreateExtractElement(value, lane);
      b_.CreateAlignedStore(element, pointer(access.buffer, lane_address(access, lane)), align);
    }
    return;
  }
  Value* to = pointer(access.buffer, lane_address(access, 0));
  value = b_.splat(value, width);
  if (access.lanes < width && env_.target.masked_stores) {
    b_.CreateMaskedStore(value, to, align, b_.first_lanes(access.lanes, width));
  } else if (is_hvx_part(access.buffer, access.lanes)) {
    hvx::store_part(b_, value, to, access.lanes);
  } else {
    b_.CreateAlignedStore(b_.lanes_of(value, 0, access.lanes), to, align);
  }
}

void Memory::store_displaced(const Access& access, Value* elements, Value* value) {
  Memory further(env_);
  further.displacement_ = elements;
  further.store(access, value);
}

void Memory::prefetch(int buffer, const Index& address, int level) {
  Value* read = b_.getInt32(0);
  Value* locality = b_.getInt32(4 - level);
  Value* data = b_.getInt32(1);
  b_.CreateIntrinsic(llvm::Intrinsic::prefetch, {b_.getPtrTy()}, {pointer(buffer, address), read, locality, data});
}

}  // namespace hone::codegen
