#pragma once

#include <bit>
#include <map>

#include "backend/cpu/environment.h"

namespace hone::codegen {

/// Vectors are a power of two wide. Lanes beyond those in use hold anything, and never touch memory.
inline int width_for(int lanes) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes))); }

/// Elements of a buffer, one for each lane. The address may use `lane_id`.
struct Access {
  int buffer = 0;
  Index address;
  int lanes = 1;
  Value* live = nullptr;  ///< If only the first few of those lanes are in use in this call, how many.
};

/// The loads and stores of one straight run of code.
class Memory {
 public:
  explicit Memory(Environment& environment) : env_(environment), b_(environment.b) {}

  /// Gives a scalar if all lanes have one address. Where `enabled` is given and false, reads nothing and gives 0.
  Value* load(const Access& access, Value* enabled = nullptr);
  /// Loads a square whose lanes are far apart but whose `column` runs along memory, as whole vectors, and
  /// transposes it. The other columns are kept for later loads.
  Value* load_column(const Access& access, int column);
  /// Loads from further on by a number of elements, which may differ from lane to lane.
  Value* load_displaced(const Access& access, Value* elements, Value* enabled);
  void store(const Access& access, Value* value);
  /// Here the number of elements is the same for all lanes.
  void store_displaced(const Access& access, Value* elements, Value* value);
  /// Into the first cache, or only as far as the second.
  void prefetch(int buffer, const Index& address, int level = 1);

 private:
  Value* pointer(int buffer, const Index& address);
  Value* displaced(int buffer, Value* pointer);
  Value* pointer_or_zeros(Value* wanted, Value* enabled);
  Value* load_run(int buffer, const Index& first, int count, int width, Value* enabled);
  Value* pick_from_run(const Access& access, int stride, Value* enabled);
  bool is_hvx_part(int buffer, int count) const;
  /// For vectors too wide to unroll. `visit` gets each lane's number and address.
  void for_each_lane(const Access& access, const std::function<void(Value*, Value*)>& visit);
  Value* gather_in_a_loop(const Access& access, Value* enabled);
  /// `enabled` may be null.
  Value* only_live(const Access& access, Value* enabled);
  void store_by_lane(const Access& access, Value* value);
  Value* load_fresh(const Access& access, Value* enabled);
  llvm::Type* element_type(int buffer) { return b_.type_of(env_.tree.buffers[buffer].type); }
  llvm::Align alignment(int buffer) const { return llvm::Align(bytes_of(env_.tree.buffers[buffer].type)); }

  Environment& env_;
  Builder& b_;
  Value* displacement_ = nullptr;
  std::map<std::pair<int, Index>, Value*> bases_;
  std::map<std::tuple<int, Index, int, Value*>, Value*> loaded_;
};

}  // namespace hone::codegen
