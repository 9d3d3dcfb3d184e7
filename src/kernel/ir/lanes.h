#pragma once

#include "kernel/ir/index.h"

/// What can be proved of the accesses that a short loop, the lanes of a vector, makes.
namespace hone {

inline Index at_first_lane(const Index& index, Var lane) {
  return index.substitute([&](const Var& var) { return var.id == lane.id ? Index(0) : Index(var); });
}

/// Whether the lanes are adjacent, and start at a multiple of their number.
inline bool is_aligned_run(const Index& address, const Var& lane) {
  return address.stride_of(lane.id) == 1 && at_first_lane(address, lane) % lane.extent == Index(0);
}

/// How many elements the lanes read, if those are an aligned run in which each serves equally many adjacent lanes,
/// as a byte does for two 4-bit values. Otherwise 0.
inline i64 run_length(const Index& address, const Var& lane) {
  const Index first = at_first_lane(address, lane);
  for (i64 length = lane.extent; length > 0; length /= 2) {
    if (lane.extent % length == 0 && address == first + Index(lane) / (lane.extent / length))
      return first % length == Index(0) ? length : 0;
  }
  return 0;
}

/// Whether a condition holds for all lanes or for none.
inline bool is_uniform(const Condition& condition, const Var& lane) {
  return !condition.value.uses(lane.id) || (!condition.equality && !(condition.value / lane.extent).uses(lane.id));
}

}  // namespace hone
