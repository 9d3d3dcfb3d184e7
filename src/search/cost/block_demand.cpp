#include <cmath>

#include "search/cost/launch_cost.h"
#include "target/gpu.h"

namespace hone {
namespace {

constexpr double sector_bytes = 32;
constexpr double gpu_line_bytes = 128;
constexpr double mma_cycles = 1.5;
constexpr int most_modelled_loads = 12;

double real(i64 count) { return static_cast<double>(count); }

double arithmetic_in(const Expr& expr) {
  double instructions = operations_in(expr, 10);
  for_each_node(expr, [&](const Node& node) { instructions += count_of(node.conditions); });
  return instructions;
}

/// Of the divisions in its indices that change with a variable.
double indexing_in(const Expr& expr, VarId moving) {
  double instructions = 0;
  for_each_index(expr, [&](const Index& index) {
    for (const Index::Term& term : index.terms())
      instructions += term.dividend && term.dividend->uses(moving) ? 3 : 0;
  });
  return instructions;
}

BlockDemand gemm_demand(const Launch& launch, const TiledGemm& work) {
  const Gemm& gemm = *work.gemm;
  const GemmTiling& tiling = work.tiling;
  const double warps = real(launch.threads / warp_size);
  const double steps = real(steps_of(gemm, tiling));
  const double items = tiling.items[0] * tiling.items[1];
  BlockDemand demand{.registers = real(std::min(registers_of(gemm, tiling),
                                                multiprocessor_registers / (launch.threads * tiling.resident))),
                     .useful = real(gemm.extents[Gemm::k]) / (steps * tiling.depth)};
  // First for one warp and one step.
  const double slices = tiling.depth * gemm.bytes(0) / real(GemmTiling::matrix_depth_bytes);
  demand.instructions = 20 + items * (tiling.tensor_cores ? 2 * slices : tiling.depth);
  if (tiling.tensor_cores) demand.tensor_cycles = 2 * slices * items * mma_cycles;
  for (const int side : {0, 1}) {
    const Gemm::Operand& operand = gemm.operands[side];
    const SharedTile& tile = tiling.tiles[side];
    const TileLayout layout(gemm, tiling, side);
    const double bytes = gemm.bytes(side);
    const double read_width = tile.along_k ? GemmTiling::terms_per_read : tiling.run(side);
    const double reads = tiling.items[side] * (tiling.tensor_cores ? slices : tiling.depth / read_width);
    demand.instructions += reads;
    demand.l1_cycles +=
        reads *
        (tiling.tensor_cores
             ? 4
             : std::max(read_width / 2, std::ceil(tiling.lanes[side] * read_width * bytes / gpu_line_bytes)));

    const double stores = tile.along_k == operand.along_k ? 1 : 2 * tile.vector;
    const double reach = std::min(real(operand.stride) * bytes, sector_bytes);
    const double coalescing = layout.run * bytes / (sector_bytes * std::ceil(layout.run * reach / sector_bytes));
    demand.instructions += layout.fetches * (4 + (tile.async ? 0 : stores) + indexing_in(operand.value, Gemm::k) +
                                             arithmetic_in(operand.value) * (operand.is_copy ? 1 : tile.vector));
    demand.l1_cycles += layout.fetches * (std::max(stores, tile.vector * bytes / 4) +
                                          std::max(1.0, tile.vector * bytes / 4 / coalescing));
    demand.l2_bytes += steps * tiling.span(side) * tiling.depth * bytes / coalescing;
    demand.coalescing = std::min(demand.coalescing, coalescing);
    demand.useful *= real(gemm.extents[side]) / real(round_up(gemm.extents[side], tiling.span(side)));
  }
  const double results = tiling.span(0) * tiling.span(1) / real(launch.threads);
  const double epilogue = 60 + results * (3 + arithmetic_in(gemm.epilogue));
  const int steps_ahead = tiling.tiles[0].async && tiling.tiles[1].async ? tiling.stages - 1 : 1;
  demand.waits = 1 + steps / steps_ahead;
  demand.code_operations = std::min(demand.instructions, 1500.0) + epilogue;
  demand.instructions = warps * (steps * demand.instructions + epilogue);
  demand.l1_cycles = warps * (steps * demand.l1_cycles + 2 * results);
  demand.tensor_cycles *= warps * steps;
  demand.l2_bytes += results * launch.threads * bytes_of(gemm.result->type);
  return demand;
}

class TeamDemand {
 public:
  TeamDemand(const LoopTree& tree, const Launch& launch)
      : tree_(tree), launch_(launch), work_(std::get<TeamWork>(launch.work)), teams_(work_.teams) {}

  BlockDemand run() {
    demand_ = {.registers = 24 + real(work_.tile_points()), .instructions = 10 + 4 * real(count_of(work_.rows))};
    for (const Pass& pass : work_.passes) add(pass);
    for (const RowAxis& axis : work_.rows) demand_.useful *= real(axis.var.extent) / real(axis.tiles() * axis.tile);
    const double warps = real(launch_.threads / warp_size);
    demand_.instructions *= warps;
    demand_.l1_cycles *= warps;
    for (double* bytes : {&demand_.l2_bytes, &demand_.held_bytes, &demand_.reread_bytes}) *bytes *= warps;
    demand_.registers = std::min({demand_.registers + in_flight_, real(most_thread_registers),
                                  real(multiprocessor_registers / launch_.threads)});
    return demand_;
  }

 private:
  void add(const Pass& pass) {
    const int shared_lanes = teams_.team > 1 ? teams_.vector : 1;
    const double steps = real(ceil_div(pass.inner_points(), teams_.team * shared_lanes));
    const double unrolled = std::min<double>(steps, teams_.unroll);
    const double points = real(work_.tile_points());
    const double before = demand_.instructions;
    demand_.instructions +=
        steps * (points * shared_lanes * std::max(1.0, arithmetic_in(pass.value)) + 4 / unrolled);
    int loads = 0;
    for (const Node* load : loads_in(pass.value)) {
      if (tree_.buffers[load->tensor].storage != Storage::local && ++loads <= most_modelled_loads)
        access(pass, *load, steps);
    }
    demand_.code_operations += (demand_.instructions - before) * unrolled / steps;
    demand_.waits +=
        (work_.passes.size() > 1 && &pass != work_.passes.data() ? 0.3 : 1) * std::ceil(steps / unrolled);
    if (tree_.buffers[pass.result->tensor].storage != Storage::local)
      access(pass, *pass.result, pass.reducer == Reducer::none ? steps : 1);
    if (pass.reducer == Reducer::none) return;
    demand_.instructions += points * (arithmetic_in(pass.epilogue) + 2 * std::log2(teams_.team));
    demand_.waits += 0.05 * std::log2(teams_.team) + (teams_.team > warp_size ? 0.2 : 0);
  }

  /// Where a thread of the first warp starts, and `lane` elements on.
  i64 address_at(const Pass& pass, const Index& address, int thread, int lane) const {
    std::array<i64, max_axes> values{};
    i64 row = std::min<i64>(thread / teams_.team, work_.row_count() - 1);
    for (auto axis = work_.rows.rbegin(); axis != work_.rows.rend(); row /= axis++->tiles())
      values[axis->var.id] =
          row % axis->tiles() * axis->tile + (teams_.team == 1 && axis == work_.rows.rbegin() ? lane : 0);
    i64 point = teams_.team == 1 ? 0 : thread % teams_.team * teams_.vector + lane;
    for (auto var = pass.inner.rbegin(); var != pass.inner.rend(); point /= var++->extent)
      values[var->id] = point % var->extent;
    return address.evaluate([&](VarId id) { return values[id]; });
  }

  void access(const Pass& pass, const Node& node, double steps) {
    const Index address = tree_.address_of(node);
    const i64 step = address_at(pass, address, 0, 1) - address_at(pass, address, 0, 0);
    const double width = step == 1 ? teams_.vector : 1;
    const double bytes = bytes_of(node.type);
    std::array<i64, warp_size> starts{};
    for (int thread = 0; thread < warp_size; ++thread)
      starts[thread] = address_at(pass, address, thread, 0) * bytes_of(node.type);
    std::ranges::sort(starts);
    const auto touched = [&](double unit) {
      double count = 1;
      for (int at = 1; at < warp_size; ++at)
        count += starts[at] / static_cast<i64>(unit) != starts[at - 1] / static_cast<i64>(unit) ? 1 : 0;
      return count;
    };
    double each_step = (teams_.team > 1 && step != 0 ? teams_.vector : 1) / width;
    bool is_reused = false;
    for (const RowAxis& axis : work_.rows) {
      each_step *= address.uses(axis.var.id) ? real(axis.tile) : 1;
      is_reused = is_reused || !address.uses(axis.var.id);
    }
    if (std::ranges::none_of(pass.inner, [&](const Var& var) { return address.uses(var.id); })) steps = 1;
    const double used = touched(1) * width * bytes;
    const double fetched = std::max(used, touched(sector_bytes) * sector_bytes);
    demand_.instructions += steps * each_step * 1.5;
    demand_.l1_cycles += steps * each_step * touched(gpu_line_bytes);
    in_flight_ = std::max(in_flight_, std::min<double>(steps, teams_.unroll) * each_step * width);
    if (used > sector_bytes) demand_.coalescing = std::min(demand_.coalescing, used / fetched);
    // The first cache serves most of what neighbours share, and about half of the unused parts of sectors.
    const auto [first, is_new] = first_reader_.try_emplace(node.tensor, &pass);
    const double moved = steps * each_step * (used + fetched) / 2;
    if (first->second == &pass) {
      demand_.l2_bytes += moved * (is_new && !is_reused ? 1 : 0.2);
    } else if (steps > teams_.unroll) {
      // Once the passes are fully unrolled, the compiler keeps it in registers.
      demand_.held_bytes = std::max(demand_.held_bytes, moved);
      demand_.reread_bytes += moved;
    }
  }

  const LoopTree& tree_;
  const Launch& launch_;
  const TeamWork& work_;
  const TeamTiling& teams_;
  BlockDemand demand_;
  double in_flight_ = 0;
  std::map<int, const Pass*> first_reader_;
};

}  // namespace

BlockDemand demand_of(const LoopTree& tree, const Launch& launch) {
  const auto* tiled = std::get_if<TiledGemm>(&launch.work);
  return tiled ? gemm_demand(launch, *tiled) : TeamDemand(tree, launch).run();
}

}  // namespace hone
