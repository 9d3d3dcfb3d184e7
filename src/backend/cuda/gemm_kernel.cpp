// Writes a tiled GEMM kernel in the style of CUTLASS. A block computes one tile of the result. Its main loop walks
// along K, loading the operands' tiles into a ring of shared-memory stages (by cp.async, or through registers)
// while it multiplies an earlier stage with FMAs or mma instructions. The stores apply the epilogue.

#include "backend/cuda/source.h"
#include "kernel/ir/lanes.h"

namespace hone::cuda {
namespace {

constexpr std::array<const char*, 2> side_names{"a", "b"};
/// Unrolling beyond so many multiply-adds only costs time to compile.
constexpr int unrolled_operations = 1024;

class GemmWriter {
 public:
  GemmWriter(Writer& writer, const Launch& launch, const TiledGemm& work)
      : w_(writer),
        launch_(launch),
        gemm_(*work.gemm),
        tiling_(work.tiling),
        layouts_{TileLayout(gemm_, tiling_, 0), TileLayout(gemm_, tiling_, 1)} {}

  void run() {
    thread_ = w_.define("thread", "threadIdx.x", launch_.threads);
    w_.for_blocks(launch_, [&](const Index& block) {
      place_block(block);
      compute_tile();
    });
  }

 private:
  // One loop covers the pipeline's prologue and drain too. Its single barrier ensures both that the oldest tile has
  // arrived, and that all threads are done with the stage that the next load overwrites.
  void compute_tile() {
    const auto [rows, columns] = tiling_.items;
    w_.line("{} sums{} = {{}};", name_of(gemm_.sum_type),
            tiling_.tensor_cores ? fmt::format("[{}][{}][4]", rows, 2 * columns)
                                 : fmt::format("[{}][{}]", rows, columns));
    const Index steps = steps_in(gemm_.lengths[Gemm::k], tiling_.depth);
    const int lead = tiling_.stages - 1;
    const bool any_async = tiling_.tiles[0].async || tiling_.tiles[1].async;
    w_.loop("turn", steps + lead, 1, [&](const Index& iteration) {
      const Writer::Conditions has_more{{steps - 1 - iteration}};
      if (any_async) w_.line("await_copies<{}>();", lead - 1);
      w_.line("__syncthreads();");
      for (const int side : {0, 1}) {
        const SharedTile& tile = tiling_.tiles[side];
        if (!tile.async)
          w_.line("Pack<{}, {}> fetched_{}[{}];", type_name(side), tile.vector, side_names[side],
                  layouts_[side].fetches);
      }
      w_.when(has_more, [&] {
        const Index step = w_.define("step", w_.text(iteration), extent_of(steps));
        for (const int side : {0, 1}) fetch(side, step);
      });
      if (any_async) w_.line("commit_copies();");
      w_.when({{iteration - lead}}, [&] {
        for (const int side : {0, 1}) name_tile(side, (iteration + 1) % tiling_.stages);
        tiling_.tensor_cores ? multiply_matrices() : multiply_elements();
      });
      for (const int side : {0, 1}) {
        if (!tiling_.tiles[side].async) w_.when(has_more, [&] { store_to_shared(side, iteration); });
      }
    });
    tiling_.tensor_cores ? store_matrices() : store_elements();
  }

  std::string_view type_name(int side) const { return name_of(gemm_.operands[side].value->type); }

  void place_block(const Index& block) {
    const Index rows = steps_in(gemm_.lengths[Gemm::row], tiling_.span(0));
    const Index columns = steps_in(gemm_.lengths[Gemm::column], tiling_.span(1));
    const i64 group = tiling_.group;
    values_[Gemm::batch] = w_.define("batch", w_.quotient(block, rows * columns));
    origins_ = {w_.define("block_m",
                          w_.remainder(w_.quotient(block, columns * group), rows / group) * group + block % group) *
                    tiling_.span(0),
                w_.define("block_n", w_.remainder(block / group, columns)) * tiling_.span(1)};
    const Index warp = thread_ / warp_size;
    warp_starts_ = {w_.define("warp_m", warp / tiling_.warps[1]) * tiling_.warp_span(0),
                    w_.define("warp_n", warp % tiling_.warps[1]) * tiling_.warp_span(1)};
    lane_id_ = w_.define("member", thread_ % warp_size);
  }

  Expr placed(const Expr& expr) const { return substitute(expr, values_); }
  Condition is_inside(int variable) const { return {gemm_.lengths[variable] - 1 - values_[variable]}; }

  void name_tile(int side, const Index& slot) {
    w_.line("{0}* const tile_{1} = ({0}*)(hone_shared + {2});", type_name(side), side_names[side],
            w_.text(slot * (layouts_[0].bytes + layouts_[1].bytes) + side * layouts_[0].bytes));
  }

  std::string in_tile(int side, const Index& across, const Index& term) const {
    const int pitch = layouts_[side].pitch;
    return fmt::format("tile_{}[{}]", side_names[side],
                       w_.text(tiling_.tiles[side].along_k ? across * pitch + term : term * pitch + across));
  }

  /// Adjacent threads take adjacent vectors, the way that the operand lies in global memory.
  void for_vectors(int side, const std::function<void(const Index& fetch, const Var& lane, const Index& across,
                                                      const Index& term)>& body) {
    const TileLayout& layout = layouts_[side];
    const int width = tiling_.tiles[side].vector;
    w_.unrolled("fetch", layout.fetches, [&](const Index& fetch) {
      const Index vector = fetch * launch_.threads + thread_;
      w_.when({{layout.vectors - 1 - vector}}, [&] {
        const Var lane = w_.lanes(width);
        const Index line = vector / (layout.run / width);
        const Index within = vector % (layout.run / width) * width + lane;
        gemm_.operands[side].along_k ? body(fetch, lane, line, within) : body(fetch, lane, within, line);
      });
    });
  }

  void fetch(int side, const Index& step) {
    const bool async = tiling_.tiles[side].async;
    if (async) name_tile(side, step % tiling_.stages);
    for_vectors(side, [&](const Index& fetch, const Var& lane, Index across, Index term) {
      if (async) std::tie(across, term) = std::pair(at_first_lane(across, lane), at_first_lane(term, lane));
      values_[side] = origins_[side] + across;
      values_[Gemm::k] = step * tiling_.depth + term;
      const Expr& operand = gemm_.operands[side].value;
      const Expr value =
          make_guarded({is_inside(side), is_inside(Gemm::k)}, placed(operand), make_integer(operand->type, 0));
      if (async) return copy(in_tile(side, across, term), value, lane.extent, load_of(operand).tensor);
      w_.for_lanes(lane, value, "", [&](const std::string& element) {
        w_.line("fetched_{}[{}].at[{}] = {};", side_names[side], w_.text(fetch), w_.text(lane), element);
      });
    });
  }

  void copy(const std::string& to, Expr value, i64 width, int tensor) {
    Writer::Conditions wanted;
    for (; value->kind == Node::Kind::guarded; value = Expr(value->args[0]))
      wanted.insert(wanted.end(), value->conditions.begin(), value->conditions.end());
    const std::string test = value->kind == Node::Kind::load ? w_.text(wanted) : "false";
    const std::string address = value->kind == Node::Kind::load ? w_.address(*value) : "0";
    if (test == "true")
      return w_.line("copy_async<{}>(&{}, &{}[{}], true);", width, to, w_.buffer(tensor), address);
    const std::string name = w_.unique("wanted");
    w_.line("const bool {} = {};", name, test);
    w_.line("copy_async<{0}>(&{1}, &{2}[{3} ? {4} : 0], {3});", width, to, w_.buffer(tensor), name, address);
  }

  void store_to_shared(int side, const Index& iteration) {
    const SharedTile& tile = tiling_.tiles[side];
    name_tile(side, iteration % tiling_.stages);
    for_vectors(side, [&](const Index& fetch, const Var& lane, const Index& across, const Index& term) {
      const std::string fetched = fmt::format("fetched_{}[{}]", side_names[side], w_.text(fetch));
      if (tile.along_k == gemm_.operands[side].along_k) {
        return w_.line("*(Pack<{}, {}>*)&{} = {};", type_name(side), tile.vector,
                       in_tile(side, at_first_lane(across, lane), at_first_lane(term, lane)), fetched);
      }
      w_.for_lanes(lane, make_accumulator(gemm_.sum_type), fmt::format("{}.at[{}]", fetched, w_.text(lane)),
                   [&](const std::string& element) { w_.line("{} = {};", in_tile(side, across, term), element); });
    });
  }

  /// Where in the block's tile one of a thread's runs starts. A warp's runs are adjacent, so that its reads of
  /// shared memory have no bank conflicts and its stores coalesce.
  Index start_of_run(int side, const Index& run) const {
    const Index lane_id = side == 0 ? lane_id_ / tiling_.lanes[1] : lane_id_ % tiling_.lanes[1];
    return warp_starts_[side] + (run * tiling_.lanes[side] + lane_id) * tiling_.run(side);
  }

  void read_elements(int side, const Index& first_term) {
    const bool along_k = tiling_.tiles[side].along_k;
    const int width = along_k ? GemmTiling::terms_per_read : tiling_.run(side);
    w_.line("{} {}[{}][{}];", name_of(gemm_.sum_type), side_names[side], GemmTiling::terms_per_read,
            tiling_.items[side]);
    w_.unrolled("k", along_k ? 1 : GemmTiling::terms_per_read, [&](const Index& k) {
      w_.unrolled("run", tiling_.items[side] / tiling_.run(side), [&](const Index& run) {
        const std::string pack = w_.unique("pack");
        w_.line("const auto {} = *(const Pack<{}, {}>*)&{};", pack, type_name(side), width,
                in_tile(side, start_of_run(side, run), first_term + k));
        w_.unrolled("at", width, [&](const Index& at) {
          const std::string element = w_.cast(gemm_.operands[side].value->type, gemm_.sum_type,
                                              fmt::format("{}.at[{}]", pack, w_.text(at)));
          w_.line("{}[{}][{}] = {};", side_names[side], w_.text(along_k ? at : k),
                  w_.text(along_k ? run : run * width + at),
                  gemm_.rounds_to_tf32 ? w_.operation(Op::tf32, Type::f32, element) : element);
        });
      });
    });
  }

  void for_items(const std::function<void(const std::string&, const std::string&)>& body) {
    w_.unrolled("i", tiling_.items[0], [&](const Index& i) {
      w_.unrolled("j", tiling_.items[1], [&](const Index& j) { body(w_.text(i), w_.text(j)); });
    });
  }

  void multiply_elements() {
    constexpr int terms = GemmTiling::terms_per_read;
    const int unroll = std::max(1, unrolled_operations / (terms * tiling_.items[0] * tiling_.items[1]));
    w_.loop("slice", tiling_.depth / terms, unroll, [&](const Index& slice) {
      for (const int side : {0, 1}) read_elements(side, slice * terms);
      w_.unrolled("k", terms, [&](const Index& k) {
        for_items([&](const std::string& i, const std::string& j) {
          const std::string sum = fmt::format("sums[{}][{}]", i, j);
          const std::string term = w_.operation(Op::mul, gemm_.sum_type, fmt::format("a[{}][{}]", w_.text(k), i),
                                                fmt::format("b[{}][{}]", w_.text(k), j));
          w_.line("{} = {};", sum, w_.operation(Op::add, gemm_.sum_type, sum, term));
        });
      });
    });
  }

  /// For ldmatrix, each eight threads address one quarter of a 16 x 16 fragment, in mma's register order.
  void read_matrices(int side, const Index& first_term) {
    const bool along_k = tiling_.tiles[side].along_k;
    const Index quarter = lane_id_ / 8;
    const Index across = (side == 0 ? quarter % 2 : quarter / 2) * 8 + (along_k ? lane_id_ % 8 : 0);
    const Index term =
        (side == 0 ? quarter / 2 : quarter % 2) * (16 / gemm_.bytes(side)) + (along_k ? 0 : lane_id_ % 8);
    w_.line("u32 {}[{}][4];", side_names[side], tiling_.items[side]);
    w_.unrolled("item", tiling_.items[side], [&](const Index& item) {
      const std::string words = fmt::format("{}[{}]", side_names[side], w_.text(item));
      w_.line("load_{}({}, &{});", along_k ? "matrices" : "transposed", words,
              in_tile(side, warp_starts_[side] + item * GemmTiling::matrix_side + across, first_term + term));
      if (gemm_.rounds_to_tf32) w_.line("for (u32& word : {}) word = tf32_bits(__uint_as_float(word));", words);
    });
  }

  std::string_view mma_type(int side) const {
    return gemm_.rounds_to_tf32 ? "tf32" : gemm_.operands[side].value->type == Type::i8 ? "s8" : type_name(side);
  }

  void multiply_matrices() {
    const int terms = GemmTiling::matrix_depth_bytes / gemm_.bytes(0);
    w_.unrolled("slice", tiling_.depth / terms, [&](const Index& slice) {
      for (const int side : {0, 1}) read_matrices(side, slice * terms);
      for_items([&](const std::string& i, const std::string& j) {
        w_.line("mma_{0}_{1}(sums[{2}][2 * {3}], a[{2}], b[{3}][0], b[{3}][1]);", mma_type(0), mma_type(1), i, j);
        w_.line("mma_{0}_{1}(sums[{2}][2 * {3} + 1], a[{2}], b[{3}][2], b[{3}][3]);", mma_type(0), mma_type(1), i,
                j);
      });
    });
  }

  void store(const Var& lane, const Index& row, const Index& column, const std::string& sum) {
    values_[Gemm::row] = origins_[0] + row;
    values_[Gemm::column] = origins_[1] + column + lane;
    w_.store(lane, placed(gemm_.result), placed(gemm_.epilogue), sum,
             {is_inside(Gemm::row), is_inside(Gemm::column)});
  }

  void store_elements() {
    w_.unrolled("i", tiling_.items[0], [&](const Index& i) {
      w_.unrolled("j", tiling_.items[1] / tiling_.run(1), [&](const Index& j) {
        const Var lane = w_.lanes(tiling_.run(1));
        store(lane, start_of_run(0, i / tiling_.run(0)) + i % tiling_.run(0), start_of_run(1, j),
              fmt::format("sums[{}][{}]", w_.text(i), w_.text(j * lane.extent + lane)));
      });
    });
  }

  /// Of each 8 x 8 results, a thread has two adjacent ones.
  void store_matrices() {
    w_.unrolled("i", 2 * tiling_.items[0], [&](const Index& i) {
      w_.unrolled("j", 2 * tiling_.items[1], [&](const Index& j) {
        const Var lane = w_.lanes(2);
        store(lane, warp_starts_[0] + i * 8 + lane_id_ / 4, warp_starts_[1] + j * 8 + lane_id_ % 4 * 2,
              fmt::format("sums[{}][{}][{}]", w_.text(i / 2), w_.text(j), w_.text(i % 2 * 2 + lane)));
      });
    });
  }

  Writer& w_;
  const Launch& launch_;
  const Gemm& gemm_;
  const GemmTiling& tiling_;
  std::array<TileLayout, 2> layouts_;
  Index thread_;
  Index lane_id_;                     ///< Of its warp.
  std::array<Index, 2> origins_;      ///< Of the block's tile.
  std::array<Index, 2> warp_starts_;  ///< Within that.
  std::array<Index, 4> values_;       ///< Of the GEMM's variables, at the statement being written.
};

}  // namespace

void write_body(Writer& writer, const Launch& launch, const TiledGemm& work) {
  GemmWriter(writer, launch, work).run();
}

}  // namespace hone::cuda
