#include <cmath>

#include "schedule/gemm_resources.h"
#include "search/space/rules.h"
#include "target/gpu.h"

namespace hone::rule {
namespace {

enum Form : std::uint8_t { teams, multiply_adds, matrix_units };

constexpr int most_warps = 16;
constexpr int most_sum_registers = 128;

/// Chooses one size after another. Each is offered only where the rest, at their smallest, still fit the device.
class GemmTiler {
 public:
  GemmTiler(Sampler& sampler, int tensor, const Gemm& gemm, Mma mma)
      : sampler_(sampler),
        tensor_(tensor),
        gemm_(gemm),
        tiling_{.mma = mma},
        features_(features_of(sampler.target.processor)) {
    tiling_.depth =
        tiling_.has_tensor_cores() ? GemmTiling::matrix_depth_bytes / gemm.bytes(0) : GemmTiling::terms_per_read;
  }

  void run() {
    if (!tiling_.has_tensor_cores()) choose_lanes();
    choose_block();
    choose_depth();
    std::vector<i64> sizes{tiling_.warps[0], tiling_.warps[1], tiling_.items[0], tiling_.items[1], tiling_.depth};
    if (!tiling_.has_tensor_cores()) sizes.push_back(tiling_.lanes[0]);
    sampler_.apply(tiling_.has_tensor_cores() ? Step::Kind::mma : Step::Kind::gemm, tensor_, std::move(sizes));
    for (const int side : {0, 1}) choose_sharing(side);
    choose_pipeline();
    choose_gathering();
  }

 private:
  /// The slots lie beyond those of the stage's axes, and differ between the two forms.
  Decision::Key key(Kind kind, int slot) const {
    return {kind, tensor_, max_axes * (1 + static_cast<int>(tiling_.mma)) + slot};
  }

  bool fits() const {
    const int registers = registers_of(gemm_, tiling_);
    return registers <= most_thread_registers && registers * tiling_.threads() <= multiprocessor_registers &&
           shared_bytes_of(gemm_, tiling_) <= sampler_.target.hardware.shared_bytes;
  }

  /// Ways to share an operand, the likely best first.
  std::vector<SharedTile> ways_to_share(int side) const {
    const Gemm::Operand& operand = gemm_.operands[side];
    std::vector<SharedTile> ways;
    for (const bool along_k : {operand.along_k, !operand.along_k}) {
      for (const Copy copy : {Copy::async, Copy::registers}) {
        if (copy == Copy::async && !features_.async_copies) continue;
        // Multiply-adds read a line that lies across K whole, and so need no swizzle.
        for (const bool swizzled : {true, false}) {
          if (swizzled && !along_k && !tiling_.has_tensor_cores()) continue;
          SharedTile tile{along_k, operand.widest, copy, swizzled};
          while (tile.vector > 0 && !can_share(gemm_, tiling_, side, tile)) tile.vector /= 2;
          if (tile.vector > 0) ways.push_back(tile);
          if (tile.vector > 0 && tiling_.has_tensor_cores()) break;
        }
      }
    }
    std::ranges::stable_sort(ways, std::greater(), &SharedTile::vector);
    return ways;
  }

  /// Sets `size` to its first value, or to a later one that is `useful` and fits.
  void choose(int& size, Decision::Key decision, std::initializer_list<int> values, double ideal,
              const std::function<bool()>& useful) {
    const auto set = [&](int value) {
      size = value;
      for (const int side : {0, 1}) tiling_.tiles[side] = ways_to_share(side)[0];
    };
    std::vector<i64> options;
    for (const int value : values) {
      set(value);
      if (options.empty() || (useful() && fits())) options.push_back(value);
    }
    set(static_cast<int>(sampler_.choose_near(decision, options, ideal)));
  }

  bool is_mostly_inside(int side) const { return tiling_.span(side) < 2 * gemm_.extents[side]; }

  void choose_lanes() {
    const double ideal =
        std::clamp<double>(5, warp_size / static_cast<double>(gemm_.extents[Gemm::column]), warp_size);
    // With a K-major second operand, a thread has single columns, so it takes several threads to store a sector.
    const bool needs_row = gemm_.operands[1].along_k && gemm_.extents[Gemm::column] >= warp_size;
    const auto stores_sectors = [&](i64 rows) {
      return !needs_row || warp_size / rows * word_bytes >= sector_bytes;
    };
    tiling_.lanes[0] = static_cast<int>(
        sampler_.choose_near(key(Kind::threads, 0), filtered<i64>({1, 2, 4, 8, 16, 32}, stores_sectors),
                             std::min(ideal, static_cast<double>(gemm_.extents[Gemm::row]))));
    tiling_.lanes[1] = warp_size / tiling_.lanes[0];
  }

  /// Large tiles reuse more, but only as long as there are enough of them for every multiprocessor.
  void choose_block() {
    double results = 1;
    for (const int variable : {Gemm::row, Gemm::column, Gemm::batch})
      results *= static_cast<double>(gemm_.extents[variable]);
    const double warp_side = std::sqrt(results / sampler_.target.hardware.cores / 4);
    const double ideal =
        tiling_.has_tensor_cores() ? std::clamp(warp_side / 16, 1.0, 4.0) : std::clamp(warp_side / 6, 2.0, 8.0);
    const int registers_each = tiling_.has_tensor_cores() ? 8 : std::max(1, bytes_of(gemm_.sum_type) / 4);
    for (const int side : {1, 0}) {
      choose(tiling_.items[side], key(Kind::register_tile, side), {1, 2, 3, 4, 6, 8, 12, 16}, ideal, [&] {
        return is_mostly_inside(side) && tiling_.items[0] * tiling_.items[1] * registers_each <= most_sum_registers;
      });
    }
    for (const int side : {1, 0}) {
      choose(tiling_.warps[side], key(Kind::block_tile, side), {1, 2, 4, 8}, 2.4,
             [&] { return is_mostly_inside(side) && tiling_.warps[0] * tiling_.warps[1] <= most_warps; });
    }
  }

  void choose_depth() {
    const int unit = tiling_.depth;
    choose(tiling_.depth, key(Kind::block_tile, 2), {unit, 2 * unit, 4 * unit, 8 * unit}, 3.0 * unit,
           [&] { return tiling_.depth < 2 * gemm_.extents[Gemm::k]; });
  }

  void choose_sharing(int side) {
    const std::vector<SharedTile> ways = ways_to_share(side);
    std::vector<Sampler::Option> options;
    for (int way = 0; way < count_of(ways); ++way) {
      tiling_.tiles[side] = ways[way];
      if (way == 0 || fits()) options.push_back({way, way == 0 ? 1 : 0.3});
    }
    const SharedTile& tile = tiling_.tiles[side] = ways[sampler_.choose(key(Kind::pack, side), options)];
    sampler_.apply(Step::Kind::share, tensor_, {side, tile.along_k, tile.vector, tile.copy == Copy::async});
    if (tile.swizzled) sampler_.apply(Step::Kind::swizzle, tensor_, {side});
  }

  void choose_pipeline() {
    const Hardware& device = sampler_.target.hardware;
    std::vector<i64> stages{2};
    // An operand that waits in registers is fetched only one step ahead, however many stages there are.
    const i64 useful = tiling_.uses(Copy::async) ? std::min<i64>(5, steps_of(gemm_, tiling_)) : 2;
    while (++tiling_.stages <= useful && fits()) stages.push_back(tiling_.stages);
    tiling_.stages = static_cast<int>(sampler_.choose_near(key(Kind::pipeline, 0), stages, 3));

    const i64 rows = ceil_div(gemm_.extents[Gemm::row], tiling_.span(0));
    const i64 columns = ceil_div(gemm_.extents[Gemm::column], tiling_.span(1));
    std::vector<i64> groups{1};
    for (i64 group = 2; group <= 16 && columns > 2 && rows * columns > device.cores; ++group) {
      if (rows % group == 0 && gemm_.lengths[Gemm::row].is_constant()) groups.push_back(group);
    }
    const i64 group = sampler_.choose_near(key(Kind::pipeline, 1), groups, 8);

    // Without __launch_bounds__, the compiler may use slightly too many registers for one more resident block.
    const i64 room = std::min(
        {i64{multiprocessor_registers} / (tiling_.threads() * registers_of(gemm_, tiling_) * 9 / 10),
         device.shared_bytes / shared_bytes_of(gemm_, tiling_), i64{device.resident_threads} / tiling_.threads()});
    const bool limited = room >= 2 && room <= 4 && sampler_.choose_whether(key(Kind::pipeline, 2), 0.4);
    sampler_.apply(Step::Kind::pipeline, tensor_, {tiling_.stages, group, limited ? room : 1});
  }

  void choose_gathering() {
    if (!gains_from_gathering(gemm_, tiling_)) return;
    tiling_.gathers_results = true;
    if (fits() && sampler_.choose_whether(key(Kind::pack, 2), 0.8))
      sampler_.apply(Step::Kind::gather_results, tensor_);
  }

  Sampler& sampler_;
  int tensor_;
  const Gemm& gemm_;
  GemmTiling tiling_;
  GpuFeatures features_;
};

}  // namespace

bool has_tensor_cores_for(const Gemm& gemm, const Processor& gpu) {
  const bool is_newer_type = gemm.rounds_to_tf32 || gemm.operands[0].value->type == Type::bf16;
  return gemm.suits_tensor_cores() && (!is_newer_type || features_of(gpu).bf16_and_tf32);
}

void tile_gemm(Sampler& sampler, Draft& draft) {
  const Stage& stage = sampler.schedule.stages[draft.tensor];
  if (stage.row_rank >= 0 || stage.is_mapped()) return;
  const auto gemm = match_gemm(sampler.schedule, draft.tensor);
  if (!gemm) return;
  const bool thin = std::min(gemm->extents[Gemm::row], gemm->extents[Gemm::column]) < thin_side;
  std::vector<Sampler::Option> forms;
  const bool has_units = has_tensor_cores_for(*gemm, sampler.target.processor);
  if (thin || !has_units) forms = {{teams, thin ? 4 : 0.1}, {multiply_adds, 1}};
  if (has_units) forms.push_back({matrix_units, 1});
  const i64 form = sampler.choose({Kind::form, draft.tensor}, forms);
  if (form != teams) GemmTiler(sampler, draft.tensor, *gemm, form == matrix_units ? Mma::warp : Mma::fma).run();
}

}  // namespace hone::rule
