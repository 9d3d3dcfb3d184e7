#include "backend/cuda/tile_copy.h"

#include <fmt/ranges.h>

#include "backend/cuda/shared_memory.h"

namespace hone::cuda {

Condition is_inside(const Gemm& gemm, int variable, const Index& origin, const Index& offset, int span) {
  const Index& length = gemm.lengths[variable];
  // Where tiles fit exactly, one test serves the whole block.
  return {length - 1 - origin - (length % span == Index(0) ? 0 : offset)};
}

TileCopy::TileCopy(Writer& writer, const Gemm& gemm, const GemmTiling& tiling, int side, Index thread)
    : w_(writer),
      gemm_(gemm),
      tiling_(tiling),
      side_(side),
      operand_(gemm.operands[side]),
      shared_(tiling.tiles[side]),
      tile_(gemm, tiling, side),
      thread_(std::move(thread)) {}

void TileCopy::aim(const GemmPoint& corner, const Index& start) {
  corner_ = corner;
  start_ = start;
}

TileCopy::Patch TileCopy::patch_of(const Index& fetch) const {
  const Index number = fetch * tiling_.copying_threads() + thread_;
  const bool is_even = tile_.patches % tiling_.copying_threads() == 0;
  return {tile_.patch(number), {is_even ? tile_.fetches - 1 - fetch : tile_.patches - 1 - number}};
}

Expr TileCopy::value_at(const Patch& patch, const Index& along, int line) const {
  const Index across = operand_.along_k ? patch.across + line : patch.along + along;
  const Index term = operand_.along_k ? patch.along + along : patch.across + line;
  GemmPoint point = corner_;
  point[side_] = corner_[side_] + across;
  point[Gemm::k] = corner_[Gemm::k] + term;
  Expr value = substitute(operand_.value, point);
  if (operand_.needs_rounding && !is_async()) value = make_op(Op::tf32, {value});
  Writer::Conditions wanted{is_inside(gemm_, side_, corner_[side_], across, tiling_.span(side_)),
                            is_inside(gemm_, Gemm::k, corner_[Gemm::k], term, tiling_.depth)};
  if (!is_async()) wanted.push_back(patch.exists);
  return make_guarded(wanted, value, make_integer(value->type, 0));
}

std::string TileCopy::place_of(const Patch& patch, const Index& along) const {
  return operand_.along_k ? place_in(w_, layout(), start_, patch.across, patch.along + along)
                          : place_in(w_, layout(), start_, patch.along + along, patch.across);
}

void TileCopy::issue(const Index& part, int parts) {
  const i64 each = ceil_div(tile_.fetches, parts);
  w_.unrolled("fetch", each, [&](const Index& fetch) {
    const Patch patch = patch_of(part * each + fetch);
    Writer::Conditions wanted;
    Expr value = value_at(patch, 0, 0);
    for (; value->kind == Node::Kind::guarded; value = Expr(value->args[0])) append_all(wanted, value->conditions);
    const bool reads = value->kind == Node::Kind::load;
    w_.when({patch.exists}, [&] {
      w_.line("copy_async<{}>({}, {}, {});", shared_.vector, place_of(patch, 0),
              reads ? w_.pointer(*value) : w_.buffer(load_of(operand_.value).tensor),
              reads ? w_.text(wanted) : "false");
    });
  });
}

void TileCopy::load() {
  const Var lane = w_.lanes(shared_.vector);
  for (int fetch = 0; fetch < tile_.fetches; ++fetch) {
    for (int line = 0; line < tile_.height; ++line)
      waiting_.push_back(w_.fetch(lane, value_at(patch_of(fetch), lane, line)));
  }
}

void TileCopy::finish() {
  for (int fetch = 0; fetch < count_of(waiting_) / tile_.height; ++fetch) {
    const Patch patch = patch_of(fetch);
    w_.when({patch.exists}, [&] {
      store(patch, std::span(waiting_).subspan(static_cast<size_t>(fetch) * tile_.height, tile_.height));
    });
  }
  waiting_.clear();
}

// The compiler would take three times as many instructions to move them one by one.
void TileCopy::transpose_bytes(const Patch& patch, std::span<const Writer::Fetched> lines) {
  const Var& lane = lines[0].lane;
  w_.for_each(lane, [&] {
    w_.line("Pack<u32, {}> column;", tile_.height / word_bytes);
    for (size_t first = 0; first < lines.size(); first += word_bytes) {
      const auto words = mapped(lines.subspan(first, word_bytes), [&](const Writer::Fetched& line) {
        return fmt::format("{}.at[{}]", line.loads[0].name, w_.text(Index(lane) / word_bytes));
      });
      w_.line("column.at[{}] = byte_of_each({}, {});", first / word_bytes, fmt::join(words, ", "),
              w_.text(Index(lane) % word_bytes));
    }
    w_.line("*(decltype(column)*)({}) = column;", place_of(patch, lane));
  });
}

void TileCopy::store(const Patch& patch, std::span<const Writer::Fetched> lines) {
  const Var& lane = lines[0].lane;
  const auto is_whole = [&](const Writer::Fetched& line) {
    return !line.loads.empty() && line.loads[0].length == lane.extent;
  };
  if (operand_.is_copy && !operand_.needs_rounding && std::ranges::all_of(lines, is_whole)) {
    if (!tile_.transposes)
      return w_.line("*(decltype({0})*)({1}) = {0};", lines[0].loads[0].name, place_of(patch, 0));
    if (layout().element_bytes == 1 && tile_.height % word_bytes == 0 && lane.extent % word_bytes == 0)
      return transpose_bytes(patch, lines);
  }

  const Type type = operand_.value->type;
  const std::vector<std::string> elements =
      mapped(lines, [&](const Writer::Fetched& line) { return w_.unpack(line); });
  const i64 length = tile_.transposes ? tile_.height : lane.extent;
  const std::string pack = w_.unique("stored");
  w_.line("Pack<{}, {}> {};", name_of(type), length, pack);
  w_.for_each(lane, [&] {
    if (!tile_.transposes) return w_.line("{}.at[{}] = {};", pack, w_.text(lane), elements[0]);
    for (int line = 0; line < tile_.height; ++line) w_.line("{}.at[{}] = {};", pack, line, elements[line]);
    w_.line("{} = {};", pack_at(type, length, place_of(patch, lane)), pack);
  });
  if (!tile_.transposes) w_.line("{} = {};", pack_at(type, length, place_of(patch, 0)), pack);
}

}  // namespace hone::cuda
