// Writes a tiled GEMM from its parts: a `TileCopy` for each operand, and a `Multiplier`. A block computes one tile
// of the result. Its main loop walks along K, filling a ring of slots in shared memory while it multiplies an
// earlier one.

#include "backend/cuda/matrix_multiplier.h"
#include "backend/cuda/source.h"

namespace hone::cuda {
namespace {

/// Unrolling beyond so many multiply-adds only costs time to compile.
constexpr int unrolled_operations = 1024;

GemmPoint corner_of_block(Writer& w, const TiledGemm& work, const Index& block) {
  const GemmTiling& tiling = work.tiling;
  const Index rows = steps_in(work.gemm->lengths[Gemm::row], tiling.span(0));
  const Index columns = steps_in(work.gemm->lengths[Gemm::column], tiling.span(1));
  const i64 group = tiling.group;
  return {
      w.define("block_m", w.remainder(w.quotient(block, columns * group), rows / group) * group + block % group) *
          tiling.span(0),
      w.define("block_n", w.remainder(block / group, columns)) * tiling.span(1),
      w.define("batch", w.quotient(block, rows * columns)), 0};
}

/// All threads both copy and multiply, with one barrier in each step. That ensures both that the next tile has
/// arrived, and that all are done with the slot that the next step fills.
class BarrierPipeline {
 public:
  BarrierPipeline(Writer& writer, const TiledGemm& work, const Index& thread, GemmPoint corner)
      : w_(writer),
        gemm_(*work.gemm),
        tiling_(work.tiling),
        corner_(std::move(corner)),
        copies_{TileCopy(w_, gemm_, tiling_, 0, thread), TileCopy(w_, gemm_, tiling_, 1, thread)},
        multiplier_(tiling_.has_tensor_cores() ? std::make_unique<MatrixMultiplier>(w_, work, thread, "sums")
                                               : make_element_multiplier(w_, work, thread)),
        slots_(slots_of(gemm_, tiling_)),
        refills_(steps_of(gemm_, tiling_) > slots_),
        lead_(refills_ ? slots_ - 1 : slots_) {}

  void run() {
    w_.loop("early", lead_, 1, [&](const Index& step) {
      for (const int side : {0, 1}) copies_[side].begin(corner_at(step), start_of(side, step));
      end_copies();
    });
    multiplier_->declare();
    await_tile();
    if (reads_ahead(gemm_, tiling_)) read(0, 0);
    w_.line("int current = 0, previous = {};", slots_ - 1);
    w_.loop("step", steps_in(gemm_.lengths[Gemm::k], tiling_.depth), 1,
            [&](const Index& step) { take_step(step); });
    if (refills_ && tiling_.uses(Copy::async)) w_.line("await_copies<0>();");
    if (tiling_.gathers_results) w_.line("__syncthreads();");
    multiplier_->store(corner_);
  }

 private:
  GemmPoint corner_at(const Index& step) const {
    return {corner_[0], corner_[1], corner_[2], step * tiling_.depth};
  }
  Index start_of(int side, const Index& slot) const {
    return slot * copies_[side].layout().bytes() + side * slots_ * copies_[0].layout().bytes();
  }

  void read(const Index& slot, const Index& slice) {
    for (const int side : {0, 1}) multiplier_->read(side, start_of(side, slot), slice);
  }

  void end_copies() {
    for (TileCopy& copy : copies_) copy.finish();
    if (tiling_.uses(Copy::async)) w_.line("commit_copies();");
  }

  void await_tile() {
    if (tiling_.uses(Copy::async)) w_.line("await_copies<{}>();", refills_ ? lead_ - 1 : 0);
    w_.line("__syncthreads();");
  }

  void take_step(const Index& step) {
    const int slices = multiplier_->slices();
    const bool is_ahead = reads_ahead(gemm_, tiling_);
    const Index slot = w_.define("slot", "current", slots_);
    const Index filled = w_.define("filled", "previous", slots_);
    w_.line("previous = current;");
    w_.line("current = current == {} ? 0 : current + 1;", slots_ - 1);
    std::vector<TileCopy*> spread;
    if (refills_) {
      for (const int side : {0, 1}) {
        // Tensor cores would idle during a burst of copies.
        if (is_ahead && copies_[side].is_async()) {
          spread.emplace_back(&copies_[side])->aim(corner_at(step + lead_), start_of(side, filled));
        } else {
          copies_[side].begin(corner_at(step + lead_), start_of(side, filled));
        }
      }
    }
    const int operations = slice_depth(gemm_, tiling_) * tiling_.items[0] * tiling_.items[1];
    const i64 unroll =
        is_ahead || tiling_.has_tensor_cores() ? Writer::fully : std::max(1, unrolled_operations / operations);
    w_.loop("slice", is_ahead ? slices - 1 : slices, unroll, [&](const Index& slice) {
      read(slot, is_ahead ? slice + 1 : slice);
      for (TileCopy* copy : spread) copy->issue(slice, slices - 1);
      multiplier_->multiply(slice);
    });
    if (refills_) {
      end_copies();
      await_tile();
    }
    if (!is_ahead) return;
    // The last slice is multiplied after the barrier, which hides the time to read the next tile's first one.
    read(w_.define("next", "current", slots_), 0);
    multiplier_->multiply(slices - 1);
  }

  Writer& w_;
  const Gemm& gemm_;
  const GemmTiling& tiling_;
  GemmPoint corner_;
  std::array<TileCopy, 2> copies_;
  std::unique_ptr<Multiplier> multiplier_;
  int slots_;
  bool refills_;  ///< Or else all tiles fit at once.
  int lead_;      ///< How many steps the copies are ahead.
};

}  // namespace

void write_body(Writer& writer, const Launch& launch, const TiledGemm& work) {
  const Index thread = writer.define_thread(launch);
  writer.for_blocks(launch, [&](const Index& block) {
    BarrierPipeline(writer, work, thread, corner_of_block(writer, work, block)).run();
  });
}

}  // namespace hone::cuda
