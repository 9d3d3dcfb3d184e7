#include "backend/cuda/multiplier.h"

#include "backend/cuda/shared_memory.h"

namespace hone::cuda {
namespace {

class ElementMultiplier : public Multiplier {
 public:
  using Multiplier::Multiplier;

  void declare() override {
    const std::string_view type = name_of(gemm_.sum_type);
    w_.line("{} {}[{}][{}] = {{}};", type, sums_, tiling_.items[0], tiling_.items[1]);
    for (const int side : {0, 1})
      w_.line("{} {}[{}][{}][{}];", type, fragments(side), fragment_sets(), terms(), tiling_.items[side]);
  }

  void read(int side, const Index& start, const Index& slice) override {
    const bool along_k = layouts_[side].along_k;
    const int width = along_k ? terms() : tiling_.run(side);
    const Type type = gemm_.operands[side].value->type;
    w_.unrolled("k", along_k ? 1 : terms(), [&](const Index& k) {
      w_.unrolled("run", tiling_.items[side] / tiling_.run(side), [&](const Index& run) {
        const std::string pack = w_.unique("pack");
        w_.line("const auto {} = {};", pack,
                pack_at(type, width,
                        place_in(w_, layouts_[side], start, start_of_run(side, run), slice * terms() + k)));
        w_.unrolled("at", width, [&](const Index& at) {
          const std::string element = w_.cast(type, gemm_.sum_type, fmt::format("{}.at[{}]", pack, w_.text(at)));
          w_.line("{}[{}][{}] = {};", fragments(side, slice), w_.text(along_k ? at : k),
                  w_.text(along_k ? run : run * width + at),
                  rounds(side) ? w_.operation(Op::tf32, Type::f32, element) : element);
        });
      });
    });
  }

  void multiply(const Index& slice) override {
    w_.unrolled("k", terms(), [&](const Index& k) {
      for_items([&](const Index& i, const Index& j) {
        const auto factor = [&](int side) {
          return fmt::format("{}[{}][{}]", fragments(side, slice), w_.text(k), w_.text(side == 0 ? i : j));
        };
        const std::string term = w_.operation(Op::mul, gemm_.sum_type, factor(0), factor(1));
        w_.line("{} = {};", sum_at(i, j), w_.operation(Op::add, gemm_.sum_type, sum_at(i, j), term));
      });
    });
  }

  void store(const GemmPoint& corner) override {
    w_.unrolled("i", tiling_.items[0], [&](const Index& i) {
      w_.unrolled("j", tiling_.items[1] / tiling_.run(1), [&](const Index& j) {
        const Var lane = w_.lanes(tiling_.run(1));
        store_lanes(lane, corner, start_of_run(0, i / tiling_.run(0)) + i % tiling_.run(0),
                    start_of_run(1, j) + lane, gemm_.epilogue, sum_at(i, j * lane.extent + lane));
      });
    });
  }

 private:
  int terms() const { return slice_depth(gemm_, tiling_); }
  std::string sum_at(const Index& i, const Index& j) const {
    return fmt::format("{}[{}][{}]", sums_, w_.text(i), w_.text(j));
  }

  /// Where in the block's tile one of a thread's runs starts. A warp's runs are adjacent, so that its reads of
  /// shared memory have no bank conflicts and its stores coalesce.
  Index start_of_run(int side, const Index& run) const {
    const Index place = side == 0 ? member_ / tiling_.lanes[1] : member_ % tiling_.lanes[1];
    return warp_[side] * tiling_.warp_span(side) + (run * tiling_.lanes[side] + place) * tiling_.run(side);
  }
};

}  // namespace

Multiplier::Multiplier(Writer& writer, const TiledGemm& work, const Index& thread, std::string sums)
    : w_(writer),
      gemm_(*work.gemm),
      tiling_(work.tiling),
      sums_(std::move(sums)),
      layouts_{OperandTile(gemm_, tiling_, 0).layout, OperandTile(gemm_, tiling_, 1).layout},
      warp_{w_.define("warp_m", thread / warp_size % tiling_.warps[0]),
            w_.define("warp_n", thread / warp_size / tiling_.warps[0])},
      member_(w_.define("member", thread % warp_size)) {}

std::string Multiplier::fragments(int side, const Index& slice) const {
  return fmt::format("{}[{}]", fragments(side), w_.text(slice % fragment_sets()));
}

void Multiplier::for_items(const std::function<void(const Index&, const Index&)>& body) {
  w_.unrolled("i", tiling_.items[0],
              [&](const Index& i) { w_.unrolled("j", tiling_.items[1], [&](const Index& j) { body(i, j); }); });
}

GemmPoint Multiplier::point_at(const GemmPoint& corner, const Index& row, const Index& column) {
  return {corner[Gemm::row] + row, corner[Gemm::column] + column, corner[Gemm::batch], 0};
}

Writer::Conditions Multiplier::is_result(const GemmPoint& corner, const Index& row, const Index& column) const {
  return {is_inside(gemm_, Gemm::row, corner[Gemm::row], row, tiling_.span(0)),
          is_inside(gemm_, Gemm::column, corner[Gemm::column], column, tiling_.span(1))};
}

void Multiplier::store_lanes(const Var& lane, const GemmPoint& corner, const Index& row, const Index& column,
                             const Expr& value, const std::string& sum) {
  const GemmPoint point = point_at(corner, row, column);
  w_.store(lane, substitute(gemm_.result, point), substitute(value, point), sum, is_result(corner, row, column));
}

std::unique_ptr<Multiplier> make_element_multiplier(Writer& writer, const TiledGemm& work, const Index& thread) {
  return std::make_unique<ElementMultiplier>(writer, work, thread, "sums");
}

}  // namespace hone::cuda
