// Writes fused attention, after Dao's FlashAttention-2, from the parts of a GEMM. A block keeps its queries in
// shared memory, and passes the tiles of keys and of values through a ring of slots.

#include "backend/cuda/online_softmax.h"
#include "backend/cuda/source.h"

namespace hone::cuda {
namespace {

/// Under a causal mask the last rows have the most work, so they go first.
GemmPoint corner_of_rows(Writer& w, const TiledAttention& work, const Index& block) {
  const int span = work.mix.tiling.span(0);
  const Index rows = steps_in(work.mix.gemm->lengths[Gemm::row], span);
  return {w.define("block_m", w.text(rows - 1 - w.remainder(block, rows)), extent_of(rows)) * span, 0,
          w.define("batch", w.quotient(block, rows)), 0};
}

/// The copies of the three operands, and where their slots are.
struct AttentionTiles {
  AttentionTiles(Writer& w, const TiledAttention& work, const Index& thread)
      : queries(w, *work.scores.gemm, work.scores.tiling, 0, thread),
        keys(w, *work.scores.gemm, work.scores.tiling, 1, thread),
        values(w, *work.mix.gemm, work.mix.tiling, 1, thread),
        slots(work.scores.tiling.stages) {}

  Index keys_at(const Index& slot) const { return slot * keys.layout().bytes() + queries.layout().bytes(); }
  Index values_at(const Index& slot) const { return keys_at(slots) + slot * values.layout().bytes(); }

  TileCopy queries;
  TileCopy keys;
  TileCopy values;
  int slots;
};

/// All threads both copy and multiply, with one barrier for each tile of keys.
void attend_with_barriers(Writer& w, const TiledAttention& work, const Index& thread, const GemmPoint& corner) {
  AttentionTiles tiles(w, work, thread);
  MatrixMultiplier scores(w, work.scores, thread, "scores");
  MatrixMultiplier mix(w, work.mix, thread, "mix");
  const KeyTiles visited(w, work, corner);
  const bool is_async = tiles.queries.is_async() || tiles.keys.is_async() || tiles.values.is_async();
  const int lead = tiles.slots - 1;
  const auto begin_copies = [&](const Index& key, const Index& slot) {
    tiles.keys.begin({0, key, corner[Gemm::batch], 0}, tiles.keys_at(slot));
    tiles.values.begin({0, 0, corner[Gemm::batch], key}, tiles.values_at(slot));
  };
  const auto end_copies = [&] {
    tiles.keys.finish();
    tiles.values.finish();
    if (is_async) w.line("commit_copies();");
  };

  tiles.queries.begin(corner, 0);
  tiles.queries.finish();
  w.loop("early", lead, 1, [&](const Index& turn) {
    begin_copies((visited.first + turn) * visited.keys, turn);
    end_copies();
  });
  mix.declare();
  OnlineSoftmax softmax(w, work, scores, mix, corner);
  visited.for_each(w, 0, [&](const Index& key, const Index& turn) {
    if (is_async) w.line("await_copies<{}>();", lead - 1);
    w.line("__syncthreads();");
    begin_copies(key + i64{lead} * visited.keys, w.define("filled", (turn + lead) % tiles.slots));
    const Index slot = w.define("slot", turn % tiles.slots);
    scores.declare();
    scores.multiply_tiles(Index(0), tiles.keys_at(slot));
    softmax.exponentiate(key);
    softmax.hand_over();
    mix.multiply_tiles(OnlineSoftmax::shares, tiles.values_at(slot));
    end_copies();
  });
  if (is_async) w.line("await_copies<0>();");
  if (work.mix.tiling.gathers_results) w.line("__syncthreads();");
  softmax.finish(visited);
}

}  // namespace

void write_body(Writer& writer, const Launch& launch, const TiledAttention& work) {
  const Index thread = writer.define_thread(launch);
  writer.for_blocks(launch, [&](const Index& block) {
    attend_with_barriers(writer, work, thread, corner_of_rows(writer, work, block));
  });
}

}  // namespace hone::cuda
