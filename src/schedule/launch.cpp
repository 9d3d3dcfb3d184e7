#include "schedule/launch.h"

#include "schedule/loop_tree.h"

namespace hone {
namespace {

constexpr i64 buffer_alignment = 256;
constexpr i64 most_tile_points = 1024;
/// About 8 for each multiprocessor of the largest devices, which keeps them all busy.
constexpr i64 filling_blocks = 1024;

bool has_only_gpu_steps(const Stage& stage) {
  const auto is_plain = [&](const StageAxis& axis) {
    return axis.tiles.size() == 1 && (axis.register_tile() == 1 || (!axis.reduce && stage.row_rank < 0));
  };
  return std::ranges::all_of(stage.axes, is_plain) && (stage.parent < 0 || stage.row_rank >= 0) &&
         stage.vector_axis < 0 && stage.chunks_per_thread == 0 && stage.packs.empty() && !stage.cache_write;
}

Pass pass_of(const Stage& stage, int tensor) {
  Pass pass{stage.reducer, stage.body, stage.epilogue, make_load(stage.type, tensor, stage.element)};
  for (int axis = 0; axis < count_of(stage.axes); ++axis) {
    const bool shared = stage.axes[axis].reduce || (stage.row_rank >= 0 && axis >= stage.row_rank);
    if (!shared || stage.axes[axis].extent == 1) continue;
    pass.inner.push_back({axis, stage.axes[axis].usual_length()});
    pass.inner_lengths.push_back(stage.axes[axis].length());
  }
  return pass;
}

Launch launch_of(const Schedule& schedule, int tensor) {
  const Stage& stage = schedule.stages[tensor];
  if (const auto* tiled = std::get_if<TiledGemm>(&stage.mapping)) {
    const auto& [gemm, tiling] = *tiled;
    Index blocks = gemm->lengths[Gemm::batch];
    for (const int side : {0, 1}) blocks = blocks * steps_in(gemm->lengths[side], tiling.span(side));
    return {.tensor = tensor,
            .work = *tiled,
            .blocks_of_a_call = blocks,
            .threads = tiling.threads(),
            .shared_bytes = shared_bytes_of(*gemm, tiling)};
  }
  if (const auto* attention = std::get_if<TiledAttention>(&stage.mapping)) {
    const auto& [gemm, tiling] = attention->mix;
    return {.tensor = tensor,
            .work = *attention,
            .blocks_of_a_call = gemm->lengths[Gemm::batch] * steps_in(gemm->lengths[Gemm::row], tiling.span(0)),
            .threads = tiling.threads(),
            .shared_bytes = shared_bytes_of(*attention)};
  }
  TeamWork work = outline_teams(schedule, tensor);
  if (stage.is_mapped()) work.teams = std::get<TeamTiling>(stage.mapping);
  Launch launch{.tensor = tensor,
                .blocks_of_a_call = steps_in(work.rows_of_a_call(), work.teams.threads / work.teams.team),
                .threads = work.teams.threads,
                .shared_bytes = work.shared_bytes_per_pass() * count_of(work.passes)};
  launch.work = std::move(work);
  return launch;
}

std::vector<Expr> expressions_of(const Launch& launch) {
  std::vector<Expr> all;
  for (const TiledGemm* tiled : launch.gemms()) {
    const Gemm& gemm = *tiled->gemm;
    all.insert(all.end(), {gemm.operands[0].value, gemm.operands[1].value, gemm.epilogue});
  }
  if (!all.empty()) all.push_back(launch.gemms().back()->gemm->result);
  for (const Pass& pass : launch.teams_or_default().passes)
    all.insert(all.end(), {pass.value, pass.epilogue, pass.result});
  return all;
}

}  // namespace

Index TeamWork::rows_of_a_call() const {
  return elements_in(mapped(rows, [](const RowAxis& axis) { return steps_in(axis.length, axis.tile); }));
}

i64 TeamWork::shared_bytes_per_pass() const {
  return teams.team > warp_size ? tile_points() * (teams.threads / warp_size) * bytes_of(Type::i64) : 0;
}

std::vector<const TiledGemm*> Launch::gemms() const {
  if (const auto* attention = std::get_if<TiledAttention>(&work)) return {&attention->scores, &attention->mix};
  if (const auto* tiled = std::get_if<TiledGemm>(&work)) return {tiled};
  return {};
}

const TeamWork& Launch::teams_or_default() const {
  static const TeamWork none;
  return std::holds_alternative<TeamWork>(work) ? std::get<TeamWork>(work) : none;
}

const GemmTiling& Launch::tiling_or_default() const {
  static const GemmTiling none;
  return gemms().empty() ? none : gemms()[0]->tiling;
}

void Launch::append_to(Words& words) const {
  const auto& [teams, rows, passes] = teams_or_default();
  const GemmTiling& tiling = tiling_or_default();
  words.insert(words.end(), {teams.threads, teams.team, teams.vector, teams.unroll, static_cast<i64>(tiling.mma),
                             tiling.depth, tiling.stages, tiling.group, tiling.resident, tiling.gathers_results});
  for (const int side : {0, 1}) {
    const SharedTile& tile = tiling.tiles[side];
    words.insert(words.end(), {tiling.warps[side], tiling.lanes[side], tiling.items[side], tile.along_k,
                               tile.vector, static_cast<i64>(tile.copy), tile.swizzled});
  }
  for (const TiledGemm* tiled : gemms()) words.push_back(static_cast<i64>(tiled->tiling.tiles[1].copy));
  for (const RowAxis& axis : rows) words.insert(words.end(), {axis.var.extent, axis.tile});
  for (const Expr& expr : expressions_of(*this)) hone::append_to(words, expr);
}

TeamWork outline_teams(const Schedule& schedule, int tensor) {
  const Stage& stage = schedule.stages[tensor];
  TeamWork work;
  for (const int axis : spatial_axes_by_stride(stage)) {
    const StageAxis& each = stage.axes[axis];
    const Var row{axis, each.usual_length()};
    if (stage.row_rank < 0 || axis < stage.row_rank)
      work.rows.push_back({each.name, row, each.register_tile(), each.length()});
  }
  for (const int id : stage.row_rank < 0 ? std::vector{tensor} : schedule.order()) {
    if (id == tensor || schedule.stages[id].parent == tensor)
      work.passes.push_back(pass_of(schedule.stages[id], id));
  }
  return work;
}

bool is_for_gpu(const Schedule& schedule) {
  return std::ranges::any_of(schedule.stages,
                             [](const Stage& stage) { return stage.is_mapped() || stage.row_rank >= 0; });
}

Rejection resolve_launches(const Schedule& schedule, LoopTree& tree) {
  auto& program = tree.program.emplace<GpuProgram>();
  for (const int tensor : schedule.order()) {
    const Stage& stage = schedule.stages[tensor];
    if (!has_only_gpu_steps(stage)) return Rejection::wrong_target;
    if (stage.parent >= 0) continue;
    Launch& launch = program.launches.emplace_back(launch_of(schedule, tensor));
    const i64 most_blocks = extent_of(launch.blocks_of_a_call);
    if (most_blocks > (launch.blocks_of_a_call.is_constant() ? INT32_MAX : INT32_MAX / 2))
      return Rejection::overflow;
    launch.blocks = std::clamp(filling_blocks, value_at(launch.blocks_of_a_call, schedule.anchor), most_blocks);
    if (launch.teams_or_default().tile_points() > most_tile_points) return Rejection::code_size;
    for (const Expr& expr : expressions_of(launch)) {
      for (const int id : tensors_read(expr)) {
        if (tree.buffers[id].storage != Storage::local && !contains(launch.buffers, id))
          launch.buffers.push_back(id);
      }
    }
    Buffer& written = tree.buffers[tensor];
    launch.ahead_of_time = written.storage == Storage::prepacked;
    if (written.storage == Storage::argument) continue;
    i64& used = launch.ahead_of_time ? tree.prepacked_bytes : tree.intermediate_bytes;
    written.offset = std::exchange(used, checked_add(used, round_up(written.bytes(), buffer_alignment)));
  }
  return Rejection::none;
}

}  // namespace hone
