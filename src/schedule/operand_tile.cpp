#include "schedule/operand_tile.h"

#include <bit>
#include <numeric>

namespace hone {
namespace {

constexpr int narrowest_panel_bytes = 32;

SharedLayout layout_of(const Gemm& gemm, const GemmTiling& tiling, int side, const SharedTile& tile) {
  const int line_bytes = (tile.along_k ? tiling.depth : tiling.span(side)) * gemm.bytes(side);
  return {gemm.bytes(side), tile.along_k, tile.along_k ? tiling.span(side) : tiling.depth, line_bytes,
          tile.swizzled ? std::gcd(line_bytes, all_banks_bytes) : 0};
}

}  // namespace

int SharedLayout::pitch_bytes() const {
  return panel_bytes > 0 ? panel_bytes
                         : static_cast<int>(ceil_div(line_bytes, widest_access_bytes) | 1) * widest_access_bytes;
}

i64 SharedLayout::bytes() const {
  return panel_bytes > 0 ? round_up(i64{lines} * line_bytes, swizzle_period) : i64{lines} * pitch_bytes();
}

SharedLayout::Offset SharedLayout::offset_of(const Index& across, const Index& term) const {
  const Index& line = along_k ? across : term;
  const Index byte = (along_k ? term : across) * element_bytes;
  if (panel_bytes == 0) return {line * pitch_bytes() + byte, 0, 0};
  return {(byte / panel_bytes * lines + line) * panel_bytes, byte % panel_bytes,
          line / (all_banks_bytes / panel_bytes) % (panel_bytes / widest_access_bytes) * widest_access_bytes};
}

OperandTile::OperandTile(const Gemm& gemm, const GemmTiling& tiling, int side)
    : layout(layout_of(gemm, tiling, side, tiling.tiles[side])),
      vector(tiling.tiles[side].vector),
      transposes(layout.along_k != gemm.operands[side].along_k),
      run(gemm.operands[side].along_k ? tiling.depth : tiling.span(side)),
      runs(gemm.operands[side].along_k ? tiling.span(side) : tiling.depth) {
  const int vectors = run / vector * runs;
  if (transposes && vector > 1) {
    height = std::gcd(runs, widest_access_bytes / layout.element_bytes);
    // With stores of eight bytes, a warp still reads whole sectors, and twice as many threads have work.
    if (height > 1 && height * layout.element_bytes == widest_access_bytes &&
        vectors / height < tiling.copying_threads())
      height /= 2;
  }
  patches = vectors / height;
  fetches = static_cast<int>(ceil_div(patches, tiling.copying_threads()));
}

// A warp is to read whole sectors, and the threads that store in one cycle are to write to different banks.
OperandTile::Patch OperandTile::patch(const Index& number) const {
  const i64 along = run / vector;
  const i64 across = runs / height;
  const int bytes = layout.element_bytes;
  if (height > 1) {
    const i64 together = std::gcd(across, all_banks_bytes / (height * bytes));
    return {number / together % along * vector,
            (number / (together * along) * together + number % together) * height};
  }
  const i64 in_a_panel = layout.panel_bytes > 0 ? all_banks_bytes / (vector * bytes) : along;
  const i64 together = std::gcd(along, transposes ? sector_bytes / bytes : in_a_panel);
  Index line = number / together % across;
  // Short padded lines that are as many apart as each has vectors fill the banks between them.
  constexpr int at_once = all_banks_bytes / widest_access_bytes;
  if (layout.panel_bytes == 0 && !transposes && vector * bytes == widest_access_bytes && at_once % along == 0 &&
      across % at_once == 0)
    line = line / at_once * at_once + line % (at_once / along) * along + line % at_once / (at_once / along);
  return {(number / (together * across) * together + number % together) * vector, line};
}

SharedLayout gathering_layout(const Gemm& gemm, const GemmTiling& tiling) {
  const int bytes = bytes_of(gemm.result->type);
  const int line_bytes = std::gcd(tiling.warp_span(1) * bytes, all_banks_bytes);
  return {bytes, false, GemmTiling::matrix_side, line_bytes, line_bytes};
}

bool can_share(const Gemm& gemm, const GemmTiling& tiling, int side, const SharedTile& tile) {
  const Gemm::Operand& operand = gemm.operands[side];
  if (tile.vector < 1 || tile.vector > operand.widest || !std::has_single_bit(static_cast<unsigned>(tile.vector)) ||
      (operand.along_k ? tiling.depth : tiling.span(side)) % tile.vector != 0)
    return false;
  // ldmatrix transposes only 16-bit elements.
  if (tiling.has_tensor_cores() && !tile.along_k && gemm.bytes(side) != 2) return false;
  // A swizzle keeps only 16 bytes together.
  if (tile.swizzled && (layout_of(gemm, tiling, side, tile).panel_bytes < narrowest_panel_bytes ||
                        GemmTiling::terms_per_read * gemm.bytes(side) > widest_access_bytes))
    return false;
  return tile.copy == Copy::registers || (operand.is_copy && tile.vector * gemm.bytes(side) >= 4 &&
                                          (tile.along_k == operand.along_k || tile.vector == 1));
}

bool can_gather_results(const Gemm& gemm, const GemmTiling& tiling) {
  return tiling.has_tensor_cores() && gathering_layout(gemm, tiling).panel_bytes >= narrowest_panel_bytes;
}

bool gains_from_gathering(const Gemm& gemm, const GemmTiling& tiling) {
  const int bytes = bytes_of(gemm.result->type);
  return bytes < word_bytes && gemm.widest_result * bytes == widest_access_bytes &&
         can_gather_results(gemm, tiling);
}

}  // namespace hone
