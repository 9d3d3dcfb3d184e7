#include <cmath>

#include "search/cost/gemm_demand.h"
#include "target/gpu.h"

namespace hone {
namespace {

constexpr double gpu_line_bytes = 128;
constexpr int most_modelled_loads = 12;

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

double arithmetic_in(const Expr& expr) {
  double instructions = operations_in(expr, 10);
  for_each_node(expr, [&](const Node& node) { instructions += count_of(node.conditions); });
  return instructions;
}

BlockDemand demand_of(const LoopTree& tree, const Launch& launch) {
  if (const auto* attention = std::get_if<TiledAttention>(&launch.work)) return attention_demand(*attention);
  const auto* tiled = std::get_if<TiledGemm>(&launch.work);
  return tiled ? gemm_demand(*tiled) : TeamDemand(tree, launch).run();
}

}  // namespace hone
