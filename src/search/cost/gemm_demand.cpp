#include "search/cost/gemm_demand.h"

#include <cmath>

#include "schedule/attention.h"
#include "schedule/masks.h"
#include "target/gpu.h"

namespace hone {
namespace {

/// A multiprocessor's time for one mma.sync of 16 x 8 results.
constexpr double mma_cycles = 1.5;
/// From a barrier to the first product after it, if that has to read its fragments first.
constexpr double first_read_cycles = 40;
/// In each step, for each register that a thread lacks. Most go to working out addresses again.
constexpr double spill_instructions = 8;
/// The instructions of a step's counters, waits and branch.
constexpr double step_instructions = 20;

/// Of the divisions in its indices that change with a variable.
double indexing_in(const Expr& expr, VarId moving) {
  double instructions = 0;
  for_each_index(expr, [&](const Index& index) {
    for (const Index::Term& term : index.terms())
      instructions += term.dividend && term.dividend->uses(moving) ? 3 : 0;
  });
  return instructions;
}

/// The cycles that shared memory takes for a warp's access, given the place and the bytes of each thread's.
double passes_of(const SharedLayout& layout, int bytes, const std::function<std::array<Index, 2>(int)>& place_of) {
  constexpr int banks = all_banks_bytes / word_bytes;
  const int together = std::clamp(all_banks_bytes / bytes, 1, warp_size);
  std::vector<i64> words;
  for (int thread = 0; thread < together; ++thread) {
    const auto [across, term] = place_of(thread);
    const auto [outer, inner, key] = layout.offset_of(across, term);
    const i64 word = (outer.constant() + (inner.constant() ^ key.constant())) / word_bytes;
    if (!contains(words, word)) words.push_back(word);
  }
  std::array<int, banks> ways{};
  for (const i64 word : words) ++ways[word % banks];
  return real(std::ranges::max(ways)) * warp_size / together;
}

/// What one step asks of the whole block to bring in a tile.
void add_copies(const Gemm& gemm, const GemmTiling& tiling, int side, BlockDemand& step) {
  const Gemm::Operand& operand = gemm.operands[side];
  const OperandTile tile(gemm, tiling, side);
  const int bytes = gemm.bytes(side);
  const double reach = real(std::min<i64>(operand.stride, sector_bytes / bytes) * bytes);
  const double coalescing = real(tile.run) * bytes / (sector_bytes * std::ceil(tile.run * reach / sector_bytes));
  step.coalescing = std::min(step.coalescing, coalescing);
  step.l2_bytes += real(tile.run) * tile.runs * bytes / coalescing;

  const bool is_async = tiling.tiles[side].copy == Copy::async;
  const double patches = std::ceil(real(tile.patches) / warp_size);
  const double elements = tile.height * tile.vector;
  const double stores = tile.transposes ? tile.vector : 1;
  const double shuffles = tile.transposes && bytes < word_bytes ? elements * bytes / 2 : 0;
  const double conversions =
      (operand.is_copy ? 0 : arithmetic_in(operand.value)) + (operand.needs_rounding && !is_async ? 3 : 0);
  step.instructions += patches * (tile.height * (3 + indexing_in(operand.value, Gemm::k) +
                                                 (operand.is_copy ? arithmetic_in(operand.value) : 0)) +
                                  (is_async ? 0 : stores + shuffles + elements * conversions));
  const double passes =
      passes_of(tile.layout, (tile.transposes ? tile.height : tile.vector) * bytes, [&](int thread) {
        const auto [along, across] = tile.patch(thread);
        return operand.along_k ? std::array{across, along} : std::array{along, across};
      });
  // The first cache takes a cycle for each line that a warp's load touches, or for each four that it only passes
  // on.
  const double lines = std::max(real(tile.vector) * bytes / word_bytes / coalescing, tile.transposes ? 4.0 : 1.0);
  step.l1_cycles += patches * (stores * passes + (is_async ? 0.5 : 1) * tile.height * lines);
}

/// What one step asks of the whole block to read its fragments and multiply them.
void add_products(const Gemm& gemm, const GemmTiling& tiling, BlockDemand& step, int first_side = 0) {
  const double warps = tiling.warps[0] * tiling.warps[1];
  const double slices = real(tiling.depth / slice_depth(gemm, tiling));
  const double items = tiling.items[0] * tiling.items[1];
  step.instructions +=
      warps * (step_instructions + items * (tiling.has_tensor_cores() ? 2 * slices : tiling.depth));
  if (tiling.has_tensor_cores()) step.tensor_cycles += warps * 2 * slices * items * mma_cycles;
  for (int side = first_side; side < 2; ++side) {
    const SharedTile& tile = tiling.tiles[side];
    const bool rounds = gemm.operands[side].needs_rounding && tile.copy != Copy::registers;
    if (tiling.has_tensor_cores()) {
      const double reads = warps * tiling.items[side] * slices;
      step.instructions += reads * (rounds ? 9 : 1);
      step.l1_cycles += 4 * reads;
      continue;
    }
    const double width = tile.along_k ? GemmTiling::terms_per_read : tiling.run(side);
    const double reads = warps * tiling.items[side] * tiling.depth / width;
    step.instructions += reads * (tile.swizzled ? 1.5 : 1);
    step.l1_cycles +=
        reads * std::max(width / 2, std::ceil(tiling.lanes[side] * width * gemm.bytes(side) / all_banks_bytes));
  }
}

}  // namespace

BlockDemand gemm_demand(const TiledGemm& work) {
  const Gemm& gemm = *work.gemm;
  const GemmTiling& tiling = work.tiling;
  const double steps = real(ceil_div(gemm.extents[Gemm::k], tiling.depth));
  const double warps = tiling.warps[0] * tiling.warps[1];
  BlockDemand demand{.registers = real(std::min(registers_of(gemm, tiling),
                                                multiprocessor_registers / (tiling.threads() * tiling.resident))),
                     .useful = real(gemm.extents[Gemm::k]) / (steps * tiling.depth)};
  add_products(gemm, tiling, demand);
  for (const int side : {0, 1}) {
    add_copies(gemm, tiling, side, demand);
    demand.useful *= real(gemm.extents[side]) / real(round_up(gemm.extents[side], tiling.span(side)));
  }
  demand.instructions += warps * spill_instructions * (registers_of(gemm, tiling) - demand.registers);
  const double results = tiling.span(0) * tiling.span(1);
  const double epilogue = 60 + results / (warps * warp_size) * (3 + arithmetic_in(gemm.epilogue));
  const int result_bytes = bytes_of(gemm.result->type);
  // A quad has eight adjacent results.
  const int adjacent = !tiling.has_tensor_cores() ? tiling.lanes[1] * tiling.run(1)
                       : tiling.gathers_results   ? sector_bytes
                                                  : 8;
  const double part_sectors = std::max(1, sector_bytes / adjacent / result_bytes);
  demand.waits = 1 + steps / (tiling.uses(Copy::registers) ? 1 : tiling.stages - 1);
  demand.code_operations = std::min(demand.instructions / warps, 1500.0) + epilogue;
  demand.instructions = steps * demand.instructions + warps * epilogue;
  demand.l1_cycles = steps * demand.l1_cycles + 2 * results / warp_size;
  demand.tensor_cycles *= steps;
  demand.l2_bytes = steps * demand.l2_bytes + results * result_bytes * part_sectors;
  // Otherwise each step starts by waiting for its first fragments.
  if (!reads_ahead(gemm, tiling)) demand.stall_cycles = steps * first_read_cycles;
  return demand;
}

BlockDemand attention_demand(const TiledAttention& work) {
  // For each score: a maximum, a difference, a product, a power that takes as long as two, a sum and half a
  // rounding.
  constexpr double softmax_instructions = 6.5;
  const auto& [gemm, tiling] = work.scores;
  const double warps = tiling.warps[0];
  const ScoreMask mask = mask_of(work);
  const double all_steps = real(ceil_div(gemm->extents[Gemm::column], tiling.span(1)));
  const double edge_steps = real(tiling.span(0) + tiling.span(1)) / 2 / tiling.span(1);
  const double steps = mask.is_worth_skipping()
                           ? std::min(all_steps, all_steps * share_holding(mask.conditions) + edge_steps)
                           : all_steps;
  BlockDemand demand{.registers = real(std::min(registers_of(work),
                                                multiprocessor_registers / (tiling.threads() * tiling.resident)))};
  add_products(*gemm, tiling, demand);
  add_products(*work.mix.gemm, work.mix.tiling, demand, 1);
  for (const TiledGemm* each : {&work.scores, &work.mix}) add_copies(*each->gemm, each->tiling, 1, demand);
  const double results = real(tiling.span(0)) * work.mix.tiling.span(1) / warp_size;
  demand.instructions +=
      real(tiling.span(0)) * tiling.span(1) / warp_size * (softmax_instructions + arithmetic_in(mask.score)) +
      results + warps * tiling.items[0] * 2 * step_instructions;
  demand.code_operations = 2 * demand.instructions / warps;
  for (double* each : {&demand.instructions, &demand.l1_cycles, &demand.tensor_cycles, &demand.l2_bytes})
    *each *= steps;
  add_copies(*gemm, tiling, 0, demand);
  demand.instructions += results * (3 + arithmetic_in(work.mix.gemm->epilogue));
  demand.l2_bytes += results * warp_size * bytes_of(work.mix.gemm->result->type);
  demand.waits = 2 + steps / (tiling.uses(Copy::registers) ? 1 : tiling.stages);
  demand.stall_cycles = steps * first_read_cycles;
  for (const int side : {0, 1})
    demand.useful *= real(gemm->extents[side]) / real(round_up(gemm->extents[side], tiling.span(side)));
  return demand;
}

}  // namespace hone
