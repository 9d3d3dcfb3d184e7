#include "backend/cuda/matrix_multiplier.h"

#include "backend/cuda/shared_memory.h"

namespace hone::cuda {

void MatrixMultiplier::declare() {
  w_.line("{} {}[{}][{}][4] = {{}};", name_of(gemm_.sum_type), sums_, tiling_.items[0], pairs());
  for (const int side : {0, 1})
    w_.line("u32 {}[{}][{}][4];", fragments(side), fragment_sets(), tiling_.items[side]);
}

std::string MatrixMultiplier::sum_at(const Index& row, const Index& pair, const Index& lane) const {
  return fmt::format("{}[{}][{}][{}]", sums_, w_.text(row / 2), w_.text(pair), w_.text(row % 2 * 2 + lane));
}

std::string_view MatrixMultiplier::mma_type(int side) const {
  const Type type = gemm_.operands[side].value->type;
  return gemm_.rounds_to_tf32 ? "tf32" : type == Type::i8 ? "s8" : name_of(type);
}

// For ldmatrix, each eight threads address one quarter of a 16 x 16 fragment, in mma's register order.
void MatrixMultiplier::read(int side, const Index& start, const Index& slice) {
  const bool along_k = layouts_[side].along_k;
  const int depth = slice_depth(gemm_, tiling_);
  const Index quarter = member_ / 8;
  const Index across = (side == 0 ? quarter % 2 : quarter / 2) * 8 + (along_k ? member_ % 8 : 0);
  const Index term = (side == 0 ? quarter / 2 : quarter % 2) * (depth / 2) + (along_k ? 0 : member_ % 8);
  w_.unrolled("item", tiling_.items[side], [&](const Index& item) {
    const Index first = side == 0 ? first_row(item) : first_column() + item * GemmTiling::matrix_side;
    w_.line("load_{}({}[{}], {});", along_k ? "matrices" : "transposed", fragments(side, slice), w_.text(item),
            place_in(w_, layouts_[side], start, first + across, slice * depth + term));
  });
}

void MatrixMultiplier::multiply(const Index& slice) {
  for (const int side : {0, 1}) {
    if (rounds(side)) w_.line("round_to_tf32({});", fragments(side, slice));
  }
  multiply(slice, [&](const Index& item) { return fmt::format("{}[{}]", fragments(0, slice), w_.text(item)); });
}

void MatrixMultiplier::multiply(const Index& slice, const std::function<std::string(const Index& item)>& first) {
  for_items([&](const Index& i, const Index& j) {
    for (const int half : {0, 1}) {
      const std::string second = fmt::format("{}[{}]", fragments(1, slice), w_.text(j));
      w_.line("mma_{0}_{1}({2}[{3}][{4}], {5}, {6}[{7}], {6}[{8}]);", mma_type(0), mma_type(1), sums_, w_.text(i),
              w_.text(j * 2 + half), first(i), second, 2 * half, 2 * half + 1);
    }
  });
}

void MatrixMultiplier::multiply_tiles(const FirstTile& first, const Index& second) {
  w_.unrolled("slice", slices(), [&](const Index& slice) {
    const auto* start = std::get_if<Index>(&first);
    if (start) read(0, *start, slice);
    read(1, second, slice);
    if (start) return multiply(slice);
    multiply(slice, [&](const Index& item) {
      return fmt::format("{}[{}][{}]", std::get<std::string>(first), w_.text(item), w_.text(slice));
    });
  });
}

void MatrixMultiplier::store(const GemmPoint& corner, const std::function<void(const Index& row)>& before_row) {
  if (tiling_.gathers_results) {
    const SharedLayout layout = gathering_layout(gemm_, tiling_);
    return w_.unrolled("item", tiling_.items[0], [&](const Index& item) {
      w_.unrolled("piece", tiling_.warp_span(1) * layout.element_bytes / layout.line_bytes,
                  [&](const Index& piece) { store_gathered(corner, item, piece, before_row); });
    });
  }
  w_.unrolled("row", rows(), [&](const Index& row) {
    before_row(row);
    w_.unrolled("pair", pairs(), [&](const Index& pair) {
      const Var lane = w_.lanes(2);
      store_lanes(lane, corner, row_of(row), column_of(pair) + lane, gemm_.epilogue, sum_at(row, pair, lane));
    });
  });
}

// Each warp has shared memory of its own for this, so it waits for no other.
void MatrixMultiplier::store_gathered(const GemmPoint& corner, const Index& item, const Index& piece,
                                      const std::function<void(const Index& row)>& before_row) {
  const SharedLayout layout = gathering_layout(gemm_, tiling_);
  const Type type = gemm_.result->type;
  const int columns = layout.line_bytes / layout.element_bytes;
  const Index start = (warp_[1] * tiling_.warps[0] + warp_[0]) * layout.bytes();
  w_.unrolled("half", 2, [&](const Index& half) {
    const Index row = item * 2 + half;
    before_row(row);
    w_.unrolled("pair", columns / 8, [&](const Index& within) {
      const Index pair = piece * (columns / 8) + within;
      const Var lane = w_.lanes(2);
      Expr value = substitute(gemm_.epilogue, point_at(corner, row_of(row), column_of(pair) + lane));
      if (!tensors_read(value).empty())
        value = make_guarded(is_result(corner, row_of(row), column_of(pair) + lane), value, make_integer(type, 0));
      w_.line("Pack<{}, 2> both;", name_of(type));
      w_.for_lanes(lane, value, sum_at(row, pair, lane),
                   [&](const std::string& element) { w_.line("both.at[{}] = {};", w_.text(lane), element); });
      w_.line("{} = both;",
              pack_at(type, 2, place_in(w_, layout, start, within * 8 + member_ % 4 * 2, half * 8 + member_ / 4)));
    });
  });
  w_.line("__syncwarp();");
  const int width = widest_access_bytes / layout.element_bytes;
  w_.unrolled("turn", layout.lines * columns / width / warp_size, [&](const Index& turn) {
    const Index number = turn * warp_size + member_;
    const Index row = number / (columns / width);
    const Index column = number % (columns / width) * width;
    const std::string pack = w_.unique("gathered");
    w_.line("const auto {} = {};", pack, pack_at(type, width, place_in(w_, layout, start, column, row)));
    const Var lane = w_.lanes(width);
    store_lanes(lane, corner, first_row(item) + row, first_column() + piece * columns + column + lane,
                make_accumulator(type), fmt::format("{}.at[{}]", pack, w_.text(lane)));
  });
  w_.line("__syncwarp();");
}

}  // namespace hone::cuda
