#include <fmt/format.h>

#include <bit>

#include "schedule/attention.h"
#include "schedule/operand_tile.h"
#include "schedule/primitives.h"

namespace hone {
namespace {

constexpr i64 most_unrolled = 256;
constexpr i64 most_items = 16;
constexpr i64 most_stages = 8;

bool is_within(i64 value, i64 most) { return value >= 1 && value <= most; }
bool is_power_of_two(i64 value, i64 most) {
  return is_within(value, most) && std::has_single_bit(static_cast<u64>(value));
}
bool is_unbound(const Stage& stage) { return !stage.is_mapped() && stage.parent < 0; }

/// `change` gives false for a bad argument.
Rejection change_tile(Stage& stage, i64 operand, const std::function<bool(SharedTile&)>& change) {
  auto* tiled = std::get_if<TiledGemm>(&stage.mapping);
  if (!tiled) return Rejection::not_a_product;
  if (!is_position(operand, tiled->gemm->operands)) return Rejection::bad_argument;
  SharedTile tile = tiled->tiling.tiles[operand];
  if (!change(tile)) return Rejection::bad_argument;
  if (!can_share(*tiled->gemm, tiled->tiling, static_cast<int>(operand), tile)) return Rejection::not_contiguous;
  tiled->tiling.tiles[operand] = tile;
  return Rejection::none;
}

}  // namespace

std::vector<int> row_producers(const Schedule& schedule, int tensor, int rank) {
  const Stage& parent = schedule.stages[tensor];
  if (parent.progress != Stage::Progress::fresh ||
      (parent.reducer != Reducer::none && rank != count_of(parent.shape)))
    return {};
  const Lengths lengths(parent.lengths.begin(), parent.lengths.begin() + rank);
  const std::vector<Index> row(parent.element.begin(), parent.element.begin() + rank);
  std::vector<int> fused;
  const std::vector<int> order = schedule.order();
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Stage& stage = schedule.stages[*id];
    if (*id == tensor || stage.role != Role::intermediate || stage.progress != Stage::Progress::fresh ||
        stage.lengths != lengths)
      continue;
    const auto is_inside = [&](int consumer) {
      return (consumer == tensor || contains(fused, consumer)) &&
             std::ranges::all_of(schedule.stages[consumer].loads_of(*id),
                                 [&](auto* load) { return load->indices == row; });
    };
    if (std::ranges::all_of(schedule.consumers_of(*id), is_inside)) fused.push_back(*id);
  }
  return fused;
}

Rejection primitive::repack(Schedule& schedule, int tensor, i64 operand) {
  const std::shared_ptr<const Gemm> gemm = match_gemm(schedule, tensor);
  if (!gemm) return Rejection::not_a_product;
  if (!is_position(operand, gemm->operands)) return Rejection::bad_argument;
  const Stage reader = schedule.stages[tensor];
  Stage packed;
  const auto read_packed = [&](const Expr& value, const std::vector<int>& axes) {
    packed = new_stage(fmt::format("{}.operand{}", reader.name, operand), value->type, mapped(axes, [&](int axis) {
                         return schedule.make_axis(reader.axes[axis].name, reader.axes[axis].length());
                       }));
    packed.body = substitute(value, [&](const Var& var) {
      return packed.axis(static_cast<int>(std::ranges::find(axes, var.id) - axes.begin()));
    });
    return make_load(value->type, count_of(schedule.stages),
                     mapped(axes, [&](int axis) { return reader.axis(axis); }));
  };
  const Expr body = replace_gemm_operand(schedule, tensor, static_cast<int>(operand), read_packed);
  add_stage(schedule, std::move(packed));
  schedule.stages[tensor].body = body;
  refresh_stage(schedule, tensor);
  return Rejection::none;
}

Rejection primitive::fuse_rows(Schedule& schedule, int tensor, i64 rank) {
  Stage& parent = schedule.stages[tensor];
  if (rank < 0 || rank > count_of(parent.shape)) return Rejection::bad_argument;
  const std::vector<int> fused = row_producers(schedule, tensor, static_cast<int>(rank));
  if (fused.empty()) return Rejection::consumer_elsewhere;
  parent.row_rank = static_cast<int>(rank);
  parent.progress = Stage::Progress::ordered;
  for (const int id : fused) {
    Stage& stage = schedule.stages[id];
    stage.parent = tensor;
    stage.row_rank = parent.row_rank;
    stage.progress = Stage::Progress::attached;
  }
  return Rejection::none;
}

Rejection primitive::bind(Schedule& schedule, int tensor, i64 threads, i64 team, i64 vector, i64 unroll) {
  Stage& stage = schedule.stages[tensor];
  if (!is_unbound(stage)) return Rejection::out_of_order;
  if (!is_within(threads, most_block_threads) || threads % warp_size != 0 || !is_power_of_two(team, threads) ||
      threads % team != 0 || !is_power_of_two(vector, widest_access_bytes) || !is_within(unroll, most_unrolled))
    return Rejection::bad_argument;
  const std::vector<int> axes = spatial_axes_by_stride(stage);
  const i64 last_tile = axes.empty() ? 1 : stage.axes[axes.back()].register_tile();
  if (team == 1 ? last_tile % vector != 0 : stage.reducer == Reducer::none && stage.row_rank < 0)
    return Rejection::bad_tile;
  stage.mapping = TeamTiling{static_cast<int>(threads), static_cast<int>(team), static_cast<int>(vector),
                             static_cast<int>(unroll)};
  stage.progress = Stage::Progress::ordered;
  return Rejection::none;
}

Rejection primitive::gemm(Schedule& schedule, int tensor, Mma mma, std::span<const i64> sizes) {
  const bool tensor_cores = mma != Mma::fma;
  Stage& stage = schedule.stages[tensor];
  if (!is_unbound(stage) || stage.progress > Stage::Progress::reshaped) return Rejection::out_of_order;
  std::shared_ptr<const Gemm> matched = match_gemm(schedule, tensor);
  if (!matched || (tensor_cores && !matched->suits_tensor_cores())) return Rejection::not_a_product;
  const auto is_small = [](i64 size) { return is_within(size, most_items); };
  if (!std::ranges::all_of(sizes.first(4), is_small) || !is_within(sizes[4], most_unrolled) ||
      (!tensor_cores && !is_power_of_two(sizes[5], warp_size)))
    return Rejection::bad_argument;

  const auto size = [&](int at) { return static_cast<int>(sizes[at]); };
  GemmTiling tiling{.mma = mma, .warps = {size(0), size(1)}, .items = {size(2), size(3)}, .depth = size(4)};
  if (!tensor_cores) tiling.lanes = {size(5), warp_size / size(5)};
  const int unit = tensor_cores ? GemmTiling::matrix_depth_bytes / matched->bytes(0) : GemmTiling::terms_per_read;
  if (tiling.threads() > most_block_threads || tiling.depth % unit != 0) return Rejection::bad_tile;
  stage.mapping = TiledGemm{std::move(matched), tiling};
  stage.progress = Stage::Progress::ordered;
  return Rejection::none;
}

Rejection primitive::attend(Schedule& schedule, int tensor, std::span<const i64> args) {
  const std::optional<Attention> found = match_attention(schedule, tensor);
  if (!found) return Rejection::not_a_softmax;
  constexpr int side = GemmTiling::matrix_side;
  const auto is_small = [](i64 size) { return size >= 0 && size <= most_unrolled; };
  if (!std::ranges::all_of(args, is_small)) return Rejection::bad_argument;
  const auto size = [&](int at) { return static_cast<int>(args[at]); };
  const AttentionSizes sizes{
      static_cast<Mma>(args[0]), static_cast<Copy>(args[1]), size(2), size(3), size(4), size(5), size(6)};
  if (args[0] != static_cast<i64>(Mma::warp) || args[1] > static_cast<i64>(Copy::async) ||
      !is_within(sizes.warps, most_items) || !is_within(sizes.items, most_items) || sizes.keys == 0 ||
      sizes.keys % side != 0 || sizes.stages < 2 || sizes.stages > most_stages ||
      !is_within(sizes.resident, most_items))
    return Rejection::bad_argument;

  schedule.stages[tensor].mapping = tile_attention(found->work, sizes);
  schedule.stages[tensor].progress = Stage::Progress::ordered;
  for (const int id : found->absorbed) {
    Stage& stage = schedule.stages[id];
    stage.parent = tensor;
    stage.row_rank = 0;
    stage.progress = Stage::Progress::ordered;
  }
  return Rejection::none;
}

Rejection primitive::share(Schedule& schedule, int tensor, i64 operand, i64 along_k, i64 vector, i64 async) {
  return change_tile(schedule.stages[tensor], operand, [&](SharedTile& tile) {
    tile.along_k = along_k != 0;
    tile.vector = static_cast<int>(vector);
    tile.copy = async != 0 ? Copy::async : Copy::registers;
    return is_within(vector, widest_access_bytes);
  });
}

Rejection primitive::swizzle(Schedule& schedule, int tensor, i64 operand) {
  return change_tile(schedule.stages[tensor], operand,
                     [](SharedTile& tile) { return !std::exchange(tile.swizzled, true); });
}

Rejection primitive::gather_results(Schedule& schedule, int tensor) {
  auto* tiled = std::get_if<TiledGemm>(&schedule.stages[tensor].mapping);
  if (!tiled) return Rejection::not_a_product;
  if (!can_gather_results(*tiled->gemm, tiled->tiling)) return Rejection::bad_tile;
  tiled->tiling.gathers_results = true;
  return Rejection::none;
}

Rejection primitive::pipeline(Schedule& schedule, int tensor, i64 stages, i64 group, i64 resident) {
  auto* tiled = std::get_if<TiledGemm>(&schedule.stages[tensor].mapping);
  if (!tiled) return Rejection::not_a_product;
  GemmTiling& tiling = tiled->tiling;
  if (stages < 2 || stages > most_stages || !is_within(group, most_unrolled) || !is_within(resident, most_items))
    return Rejection::bad_argument;
  if (steps_in(tiled->gemm->lengths[Gemm::row], tiling.span(0)) % group != Index(0)) return Rejection::bad_tile;
  tiling.stages = static_cast<int>(stages);
  tiling.group = static_cast<int>(group);
  tiling.resident = static_cast<int>(resident);
  return Rejection::none;
}

}  // namespace hone
