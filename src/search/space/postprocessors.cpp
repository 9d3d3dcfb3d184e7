#include "search/space/postprocessors.h"

#include "target/gpu.h"

namespace hone::postprocessor {
namespace {

i64 vectors_along(const Nest& nest, int axis) {
  return ceil_div(nest.axes[axis].tile(), axis == nest.vector_axis ? nest.lanes : 1);
}

}  // namespace

Rejection code_size(const LoopTree& tree, const Target& target) {
  for (const Nest& nest : tree.cpu().nests) {
    double points = 1;
    double with_tails = 1;
    for (int axis = 0; axis < count_of(nest.axes); ++axis) {
      const i64 tail = ceil_div(nest.axes[axis].tail(), axis == nest.vector_axis ? nest.lanes : 1);
      points *= static_cast<double>(vectors_along(nest, axis));
      with_tails *= static_cast<double>(vectors_along(nest, axis) + tail);
    }
    const auto size = static_cast<double>(nest.value->size);
    const auto limit = static_cast<double>(target.max_tile_operations);
    if (points > 1 && (points * size > limit || with_tails * size > 2 * limit)) return Rejection::code_size;
  }
  return Rejection::none;
}

Rejection registers(const LoopTree& tree, const Target& target) {
  for (const Nest& nest : tree.cpu().nests) {
    if (nest.reducer == Reducer::none) continue;
    double accumulators = 1;
    for (int axis = 0; axis < count_of(nest.axes); ++axis) {
      if (!nest.axes[axis].reduce || axis == nest.vector_axis)
        accumulators *= static_cast<double>(vectors_along(nest, axis));
    }
    if (accumulators >= target.vector_registers) return Rejection::registers;
  }
  return Rejection::none;
}

Rejection workspace(const LoopTree& tree, const Target& target) {
  const i64 allowed = (i64{16} << 20) + 2 * tree.tensor_bytes;
  return tree.workspace_bytes(target.threads) + tree.prepacked_bytes > allowed ? Rejection::workspace
                                                                               : Rejection::none;
}

Rejection vtcm(const LoopTree& tree, const Target& target) {
  return tree.local_bytes > target.hardware.vtcm_bytes ? Rejection::vtcm : Rejection::none;
}

Rejection device_limits(const LoopTree& tree, const Target& target) {
  for (const Launch& launch : tree.gpu().launches) {
    if (launch.shared_bytes > target.hardware.shared_bytes) return Rejection::shared_memory;
    const int available = std::min(most_thread_registers, multiprocessor_registers / launch.threads);
    const auto* tiled = std::get_if<TiledGemm>(&launch.work);
    if (tiled && registers_of(*tiled->gemm, tiled->tiling) > available) return Rejection::registers;
  }
  return Rejection::none;
}

}  // namespace hone::postprocessor
