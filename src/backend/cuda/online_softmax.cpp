#include "backend/cuda/online_softmax.h"

#include <cmath>

namespace hone::cuda {
namespace {

/// exp of anything lower is 0 in f32.
constexpr int vanishing_gap = 104;

/// The most or the least that a condition's value is along one variable of a tile. Empty unless it is affine there.
std::optional<Index> extreme_along(const std::optional<Index>& value, VarId variable, const Index& origin, int span,
                                   bool highest) {
  const std::optional<i64> stride = value ? value->stride_of(variable) : std::nullopt;
  if (!stride) return std::nullopt;
  const Index end = origin + ((*stride > 0) == highest ? span - 1 : 0);
  return value->substitute([&](const Var& var) { return var.id == variable ? end : Index(var); });
}

/// Over the block's rows, for a tile of so many keys.
std::optional<Index> extreme_in_tile(const Condition& condition, const TiledAttention& work,
                                     const GemmPoint& corner, const Index& key, int keys, bool highest) {
  if (condition.equality) return std::nullopt;
  const auto by_rows =
      extreme_along(condition.value, Gemm::row, corner[Gemm::row], work.scores.tiling.span(0), highest);
  return extreme_along(extreme_along(by_rows, Gemm::column, key, keys, highest), Gemm::batch, corner[Gemm::batch],
                       1, highest);
}

Expr minus_infinity() { return make_real(Type::f32, -HUGE_VAL); }

}  // namespace

KeyTiles::KeyTiles(Writer& writer, const TiledAttention& work, const GemmPoint& corner)
    : keys(work.scores.tiling.span(1)), end(steps_in(work.scores.gemm->lengths[Gemm::column], keys)) {
  const ScoreMask mask = mask_of(work);
  std::string low = "0";
  std::string high = writer.text(end);
  for (const Condition& condition : mask.is_worth_skipping() ? mask.conditions : Writer::Conditions()) {
    const std::optional<Index> at_first_key = extreme_in_tile(condition, work, corner, 0, 1, true);
    const i64 stride = at_first_key ? condition.value.stride_of(Gemm::column).value_or(0) : 0;
    if (stride < 0)
      high = fmt::format("smaller<i64>({}, {})", high, writer.text(*at_first_key / (-stride * keys) + 1));
    if (stride > 0)
      low = fmt::format("larger<i64>({}, {})", low, writer.text(*at_first_key * -1 / (stride * keys)));
    are_all = are_all && stride == 0;
  }
  if (are_all) return;
  const i64 most = extent_of(end);
  end = writer.define("last_tile", fmt::format("larger<i64>({} - 1, 0)", high), most) + 1;
  if (low != "0")
    first = writer.define("first_tile", fmt::format("smaller<i64>({}, {})", low, writer.text(end - 1)), most);
}

void KeyTiles::for_each(Writer& writer, int skipped,
                        const std::function<void(const Index& key, const Index& turn)>& body) const {
  writer.line("#pragma unroll 1");
  writer.block(
      fmt::format("for (int tile = {}; tile < {}; ++tile)", writer.text(first + skipped), writer.text(end)), [&] {
        const i64 most = end.bounds().high;
        const Index tile = writer.define("key_tile", "tile", most);
        body(tile * keys, first == Index(0) ? tile : writer.define("turn", writer.text(tile - first), most));
      });
}

OnlineSoftmax::OnlineSoftmax(Writer& writer, const TiledAttention& work, const MatrixMultiplier& scores,
                             MatrixMultiplier& mix, GemmPoint corner)
    : w_(writer), work_(work), mask_(mask_of(work)), scores_(scores), mix_(mix), corner_(std::move(corner)) {
  w_.line("f32 top[{0}], total[{0}] = {{}}, scale[{0}];", scores_.rows());
  w_.line("u32 {}[{}][{}][4];", shares, work_.scores.tiling.items[0], mix_.slices());
  for_rows([&](const Index&, const std::string& at) { w_.line("top[{}] = {};", at, w_.text(minus_infinity())); });
}

void OnlineSoftmax::for_rows(const std::function<void(const Index& row, const std::string& at)>& body) {
  w_.unrolled("row", scores_.rows(), [&](const Index& row) { body(row, w_.text(row)); });
}

void OnlineSoftmax::for_sums(const MatrixMultiplier& of, const Index& row,
                             const std::function<void(const std::string& sum, const Index& column)>& body) {
  w_.unrolled("sum", i64{2} * of.pairs(),
              [&](const Index& at) { body(of.sum_at(row, at / 2, at % 2), of.column_of(at / 2) + at % 2); });
}

void OnlineSoftmax::apply_score(const Index& key, bool is_masked) {
  const Gemm& gemm = *work_.scores.gemm;
  const GemmTiling& tiling = work_.scores.tiling;
  for_rows([&](const Index& row, const std::string&) {
    w_.unrolled("pair", scores_.pairs(), [&](const Index& pair) {
      const Var lane = w_.lanes(2);
      const Index column = scores_.column_of(pair) + lane;
      const GemmPoint point{corner_[Gemm::row] + scores_.row_of(row), key + column, corner_[Gemm::batch], 0};
      Writer::Conditions exists;
      if (is_masked) exists.push_back(is_inside(gemm, Gemm::column, key, column, tiling.span(1)));
      if (!tensors_read(gemm.epilogue).empty())
        exists.push_back(is_inside(gemm, Gemm::row, corner_[Gemm::row], scores_.row_of(row), tiling.span(0)));
      const Expr score =
          make_guarded(exists, substitute(is_masked ? gemm.epilogue : mask_.score, point), minus_infinity());
      const std::string sum = scores_.sum_at(row, pair, lane);
      w_.for_lanes(lane, score, sum, [&](const std::string& element) { w_.line("{} = {};", sum, element); });
    });
  });
}

void OnlineSoftmax::exponentiate(const Index& key) {
  // Most tiles lie wholly within the mask, and need no test for each score.
  const int keys = work_.scores.tiling.span(1);
  Writer::Conditions is_plain;
  if (const Index& length = work_.scores.gemm->lengths[Gemm::column]; length % keys != Index(0))
    is_plain.push_back({length - key - keys});
  for (const Condition& condition : mask_.conditions)
    is_plain.push_back({extreme_in_tile(condition, work_, corner_, key, keys, false).value_or(-1)});
  if (const std::string test = w_.text(is_plain); test == "true") {
    apply_score(key, false);
  } else {
    w_.block("if (" + test + ")", [&] { apply_score(key, false); });
    w_.block("else", [&] { apply_score(key, true); });
  }

  for_rows([&](const Index& row, const std::string& at) {
    w_.line("f32 largest = top[{}];", at);
    for_sums(scores_, row,
             [&](const std::string& sum, const Index&) { w_.line("largest = fmaxf(largest, {});", sum); });
    for (const int distance : {1, 2}) w_.line("largest = fmaxf(largest, from_lane(largest, {}));", distance);
    w_.line("const f32 base = largest == {} ? 0 : largest;", w_.text(minus_infinity()));
    w_.line("scale[{0}] = exp_below(top[{0}], base);", at);
    w_.line("top[{}] = largest;", at);
    w_.line("total[{0}] *= scale[{0}];", at);
    for_sums(scores_, row, [&](const std::string& sum, const Index&) {
      w_.line("total[{1}] += {0} = exp_below({0}, base);", sum, at);
    });
  });
}

// The sums of two adjacent matrices lie among a warp's threads just as one fragment of a first operand does.
void OnlineSoftmax::hand_over() {
  for_rows([&](const Index& row, const std::string& at) {
    for_sums(mix_, row, [&](const std::string& sum, const Index&) { w_.line("{} *= scale[{}];", sum, at); });
    w_.unrolled("pair", scores_.pairs(), [&](const Index& pair) {
      w_.line("{}[{}][{}][{}] = pair_of_{}({}, {});", shares, w_.text(row / 2), w_.text(pair / 2),
              w_.text(pair % 2 * 2 + row % 2), name_of(work_.mix.gemm->operands[0].value->type),
              scores_.sum_at(row, pair, 0), scores_.sum_at(row, pair, 1));
    });
  });
}

/// A masked key has a share only if no score of its row is far above the filler, as when all are masked. That is so
/// rare that each thread does it alone.
void OnlineSoftmax::add_skipped_keys(const KeyTiles& visited) {
  const Gemm& gemm = *work_.mix.gemm;
  const std::string filler = w_.text(make_real(Type::f32, mask_.filler));
  for_rows([&](const Index& row, const std::string& at) {
    const Writer::Conditions exists{
        is_inside(gemm, Gemm::row, corner_[Gemm::row], mix_.row_of(row), work_.mix.tiling.span(0))};
    w_.block(fmt::format("if ({} && top[{}] - {} <= {})", w_.text(exists), at, filler, vanishing_gap), [&] {
      w_.loop("key", gemm.lengths[Gemm::k], 1, [&](const Index& key) {
        const Writer::Conditions was_visited{{key - visited.first * visited.keys},
                                             {visited.end * visited.keys - 1 - key}};
        w_.block(fmt::format("if (!({}))", w_.text(was_visited)), [&] {
          w_.line("const f32 largest = fmaxf(top[{}], {});", at, filler);
          w_.line("const f32 kept = exp_below(top[{}], largest), share = exp_below({}, largest);", at, filler);
          w_.line("top[{}] = largest;", at);
          w_.line("total[{0}] = total[{0}] * kept + share;", at);
          for_sums(mix_, row, [&](const std::string& sum, const Index& column) {
            const Expr value = make_cast(
                Type::f32, substitute(gemm.operands[1].value, GemmPoint{0, column, corner_[Gemm::batch], key}));
            w_.line(
                "{0} = {0} * kept + share * {1};", sum,
                w_.text(make_guarded({{gemm.lengths[Gemm::column] - 1 - column}}, value, make_real(Type::f32, 0))));
          });
        });
      });
    });
  });
}

void OnlineSoftmax::finish(const KeyTiles& visited) {
  for_rows([&](const Index&, const std::string& at) {
    for (const int distance : {1, 2}) w_.line("total[{0}] += from_lane(total[{0}], {1});", at, distance);
  });
  if (!visited.are_all && std::isfinite(mask_.filler)) add_skipped_keys(visited);
  for_rows([&](const Index& row, const std::string& at) {
    // If all scores are minus infinity, the statements as written give NaN.
    w_.line("if (top[{0}] == {1}) total[{0}] = {2};", at, w_.text(minus_infinity()),
            w_.text(make_real(Type::f32, NAN)));
    w_.line("const f32 factor = {};", work_.normalises
                                          ? fmt::format("1 / total[{}]", at)
                                          : fmt::format("total[{0}] == total[{0}] ? 1 : total[{0}]", at));
    for_sums(mix_, row, [&](const std::string& sum, const Index&) { w_.line("{} *= factor;", sum); });
  });
  mix_.store(corner_, [&](const Index& row) {
    if (work_.total >= 0) w_.line("const f32 {} = total[{}];", w_.buffer(work_.total), w_.text(row));
  });
}

}  // namespace hone::cuda
