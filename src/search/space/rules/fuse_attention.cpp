#include "schedule/attention.h"
#include "schedule/gemm_resources.h"
#include "search/space/rules.h"
#include "target/gpu.h"

namespace hone::rule {
namespace {

/// Chooses one size after another. Each is offered only where the rest, at their smallest, still fit the device.
class AttentionTiler {
 public:
  AttentionTiler(Sampler& sampler, int tensor, TiledAttention work)
      : sampler_(sampler),
        tensor_(tensor),
        work_(std::move(work)),
        sizes_{.copy = features_of(sampler.target.processor).async_copies ? Copy::async : Copy::registers} {}

  void run() {
    const auto& extents = work_.scores.gemm->extents;
    const auto has_rows = [&] {
      return i64{GemmTiling::matrix_side} * sizes_.warps * sizes_.items < 2 * extents[Gemm::row];
    };
    choose(sizes_.warps, key(Kind::block_tile, 0), {1, 2, 4, 8}, 4, has_rows);
    choose(sizes_.items, key(Kind::register_tile, 0), {1, 2}, 1.5, has_rows);
    choose(sizes_.keys, key(Kind::block_tile, 1), {16, 32, 48, 64, 96, 128}, 64,
           [&] { return sizes_.keys < 2 * extents[Gemm::column]; });
    choose(sizes_.stages, key(Kind::pipeline, 0), {2, 3, 4}, 2, [&] { return sizes_.copy != Copy::registers; });
    choose(sizes_.resident, key(Kind::pipeline, 2), {1, 2, 3}, 1.5, [] { return true; });
    sampler_.apply(Step::Kind::attend, tensor_,
                   {static_cast<i64>(sizes_.mma), static_cast<i64>(sizes_.copy), sizes_.warps, sizes_.items,
                    sizes_.keys, sizes_.stages, sizes_.resident});
  }

 private:
  bool fits() const {
    const TiledAttention tiled = tile_attention(work_, sizes_);
    const int registers = registers_of(tiled);
    return registers <= most_thread_registers &&
           registers * tiled.mix.tiling.threads() * sizes_.resident <= multiprocessor_registers &&
           shared_bytes_of(tiled) * sizes_.resident <= sampler_.target.hardware.shared_bytes;
  }

  /// The slots lie beyond those of the stage as a GEMM.
  Decision::Key key(Kind kind, int slot) const {
    return {kind, tensor_, max_axes * (4 + static_cast<int>(sizes_.mma)) + slot};
  }

  void choose(int& size, Decision::Key decision, std::initializer_list<int> values, double ideal,
              const std::function<bool()>& useful) {
    std::vector<i64> options;
    for (const int value : values) {
      size = value;
      if (options.empty() || (useful() && fits())) options.push_back(value);
    }
    size = static_cast<int>(sampler_.choose_near(decision, options, ideal));
  }

  Sampler& sampler_;
  int tensor_;
  TiledAttention work_;
  AttentionSizes sizes_;
};

}  // namespace

void find_attention(Sampler& sampler) {
  for (const int tensor : sampler.schedule.order()) {
    const std::optional<Attention> found = match_attention(sampler.schedule, tensor);
    if (!found || !has_tensor_cores_for(*found->work.scores.gemm, sampler.target.processor) ||
        !has_tensor_cores_for(*found->work.mix.gemm, sampler.target.processor))
      continue;
    // With few rows, separate launches can share the keys among more blocks.
    if (!sampler.choose_whether({Kind::rescale, tensor}, 0.9)) continue;
    sampler.in_attention.push_back(tensor);
    append_all(sampler.in_attention, found->absorbed);
  }
}

void fuse_attention(Sampler& sampler, Draft& draft) {
  if (!contains(sampler.in_attention, draft.tensor)) return;
  if (const std::optional<Attention> found = match_attention(sampler.schedule, draft.tensor))
    AttentionTiler(sampler, draft.tensor, found->work).run();
}

}  // namespace hone::rule
