// The `rescale` primitive. With S the terms of a maximum T, and b a block of its axis:
//
//   T.block[b]   = max(j in b) S[j]                    T        = max(b) T.block[b]
//   T.shares[j]  = exp(S[j] - T.block[b])              T.scale  = exp(T.block[b] - T)
//   Sum.block[b] = sum(j in b) T.shares[j] * V[j]      Sum      = sum(b) Sum.block[b] * T.scale[b]
//
// A stage can be computed inside another's loops only if all its readers are there. So the left side's results are
// copied side by side into one stage, T.blocks, whose loop over blocks can then hold all that comes before.

#include <ranges>

#include "schedule/primitives.h"

namespace hone {
namespace {

/// The checker allows a sum one rounding for each of its terms. Rescaling adds fewer than this many.
constexpr i64 least_rescaled_terms = 32;

/// A sum over the maximum's axis, whose terms have the factor exp(S - T).
struct WeightedSum {
  int tensor = 0;
  std::vector<Index> row;  ///< The element of T that it reads.
  int column_axis = -1;    ///< Its one other spatial axis, if it has one.
  Expr other_factor;
  i64 columns = 1;
};

bool reduces_one_axis(const Stage& stage) {
  return stage.axes.size() == stage.shape.size() + 1 && !stage.epilogue && stage.recurrence < 0;
}

bool depends_on(const Schedule& schedule, const Expr& expr, int tensor) {
  std::vector<int> reached{tensor};
  const auto is_reached = [&](int id) { return contains(reached, id); };
  for (const int id : schedule.order()) {
    if (std::ranges::any_of(schedule.stages[id].reads, is_reached)) reached.push_back(id);
  }
  return std::ranges::any_of(tensors_read(expr), is_reached);
}

std::optional<WeightedSum> match_sum(const Schedule& schedule, int top, int tensor, Expr share, const Expr& other) {
  const Stage& maximum = schedule.stages[top];
  const Stage& sum = schedule.stages[tensor];
  if (share->kind == Node::Kind::load) {
    const Stage& source = schedule.stages[share->tensor];
    if (!source.body || source.reducer != Reducer::none || source.is_for_each_call) return std::nullopt;
    share = substitute(source.body, share->indices);
  }
  if (share->op != Op::exp || share->args[0]->op != Op::sub) return std::nullopt;
  const Node& shift = *share->args[0]->args[1];
  if (shift.kind != Node::Kind::load || shift.tensor != top || depends_on(schedule, other, top))
    return std::nullopt;

  WeightedSum found{tensor, shift.indices, -1, other};
  std::vector<Index> at = found.row;
  at.push_back(sum.axis(count_of(sum.shape)));
  if (words_of(substitute(maximum.body, at)) != words_of(share->args[0]->args[0])) return std::nullopt;
  int matched = 0;
  for (int axis = 0; axis < count_of(sum.shape); ++axis) {
    if (sum.axes[axis].extent == 1) continue;
    if (const auto dim = std::ranges::find(found.row, sum.axis(axis)) - found.row.begin();
        dim < count_of(found.row)) {
      if (maximum.lengths[dim] != sum.lengths[axis]) return std::nullopt;
      ++matched;
    } else if (std::exchange(found.column_axis, axis) >= 0 || sum.axes[axis].varying_length) {
      return std::nullopt;
    }
  }
  if (found.column_axis >= 0) found.columns = sum.axes[found.column_axis].extent;
  const auto long_dimensions = std::ranges::count_if(maximum.shape, [](i64 extent) { return extent > 1; });
  return matched == long_dimensions ? std::optional(found) : std::nullopt;
}

/// The widest first, so that their columns start on whole vectors.
std::vector<WeightedSum> weighted_sums(const Schedule& schedule, int top) {
  const Stage& maximum = schedule.stages[top];
  if (ignoring_nan(maximum.reducer) != Reducer::max || !reduces_one_axis(maximum) || !is_float(maximum.type) ||
      is_half(maximum.type) || bounds_over_range(maximum.axes.back().length()).high < least_rescaled_terms)
    return {};
  std::vector<WeightedSum> sums;
  for (const int id : schedule.order()) {
    const Stage& stage = schedule.stages[id];
    if (stage.reducer != Reducer::sum || !reduces_one_axis(stage) ||
        stage.axes.back().length() != maximum.axes.back().length())
      continue;
    std::optional<WeightedSum> found = match_sum(schedule, top, id, stage.body, nullptr);
    for (int side = 0; side < 2 && !found && stage.body->op == Op::mul; ++side)
      found = match_sum(schedule, top, id, stage.body->args[side], stage.body->args[1 - side]);
    if (found) sums.push_back(std::move(*found));
  }
  std::ranges::stable_sort(sums, std::greater(), &WeightedSum::columns);
  return sums;
}

class Rescaler {
 public:
  Rescaler(Schedule& schedule, int top, i64 block)
      : schedule_(schedule),
        top_(top),
        maximum_(schedule.stages[top]),
        type_(maximum_.type),
        rank_(count_of(maximum_.shape)),
        block_(block),
        length_(maximum_.axes.back().length()),
        blocks_(steps_in(length_, block)) {}

  void run(const std::vector<WeightedSum>& sums) {
    Stage tops = start(maximum_.name + ".block", {within(true)});
    tops.reducer = maximum_.reducer;
    tops.body = inside_axis(tops, score(tops), identity_of(tops.reducer, type_));
    const int block_tops = add_stage(schedule_, std::move(tops));

    Stage shares = start(maximum_.name + ".shares", {within(false)});
    shares.body = inside_axis(shares, power(score(shares), finite(read(block_tops, shares))), make_real(type_, 0));
    const int block_shares = add_stage(schedule_, std::move(shares));

    std::vector<std::pair<int, i64>> parts = mapped(
        sums, [&](const WeightedSum& sum) { return std::pair(add_block_sum(sum, block_shares), sum.columns); });
    parts.emplace_back(block_tops, 1);
    const int all = add_side_by_side(parts);
    const i64 top_column = schedule_.stages[all].shape.back() - 1;
    reduce_blocks(top_, maximum_.element, [&](const auto& at) { return read(all, at, top_column); });

    Stage scale = start(maximum_.name + ".scale", {});
    scale.body = power(finite(read(all, scale.element, top_column)),
                       make_load(type_, top_, {scale.element.begin() + 1, scale.element.end()}));
    const int scales = add_stage(schedule_, std::move(scale));
    for (i64 first = 0; const WeightedSum& sum : sums) {
      const Index column =
          (sum.column_axis < 0 ? Index() : schedule_.stages[sum.tensor].axis(sum.column_axis)) + first;
      reduce_blocks(sum.tensor, sum.row, [&](const auto& at) {
        return make_op(Op::mul, {read(all, at, column), make_load(type_, scales, at)});
      });
      first += sum.columns;
    }
  }

 private:
  StageAxis within(bool reduce) const { return schedule_.make_axis(maximum_.axes.back().name, block_, reduce); }

  /// Its axes are the block, those of the rows, and then the given ones.
  Stage start(std::string name, const std::vector<StageAxis>& further) const {
    std::vector<StageAxis> axes{schedule_.make_axis("block", blocks_)};
    axes.insert(axes.end(), maximum_.axes.begin(), maximum_.axes.end() - 1);
    append_all(axes, further);
    return new_stage(std::move(name), type_, std::move(axes));
  }

  Index position(const Stage& stage) const { return stage.axis(0) * block_ + stage.axis(count_of(stage.axes) - 1); }
  Expr inside_axis(const Stage& stage, const Expr& value, const Expr& otherwise) const {
    return make_guarded({{length_ - 1 - position(stage)}}, value, otherwise);
  }
  Expr score(const Stage& stage) const {
    return substitute(maximum_.body,
                      [&](const Var& var) { return var.id == rank_ ? position(stage) : stage.axis(var.id + 1); });
  }

  Expr read(int tensor, std::vector<Index> at, const Index& last) const {
    at.resize(rank_ + 1);
    at.push_back(last);
    return make_load(type_, tensor, std::move(at));
  }
  Expr read(int tensor, const Stage& reader) const {
    return make_load(type_, tensor, {reader.element.begin(), reader.element.begin() + rank_ + 1});
  }

  static Expr power(const Expr& value, const Expr& shift) {
    return make_op(Op::exp, {make_op(Op::sub, {value, shift})});
  }
  /// In a block of nothing but minus infinity, the shares have to be 0, and not NaN.
  Expr finite(const Expr& top) const { return make_op(Op::max, {top, make_real(type_, -largest_finite(type_))}); }

  int add_block_sum(const WeightedSum& sum, int shares) {
    const Stage& whole = schedule_.stages[sum.tensor];
    std::vector<StageAxis> further{within(true)};
    if (sum.column_axis >= 0) further.insert(further.begin(), whole.axes[sum.column_axis]);
    Stage stage = start(whole.name + ".block", further);
    stage.reducer = Reducer::sum;
    stage.body = read(shares, stage.element, stage.axis(count_of(stage.axes) - 1));
    if (sum.other_factor) {
      const Expr factor = substitute(sum.other_factor, [&](const Var& var) {
        if (var.id == count_of(whole.shape)) return position(stage);
        const auto dim =
            var.id == sum.column_axis ? rank_ : std::ranges::find(sum.row, Index(var)) - sum.row.begin();
        return stage.axis(static_cast<int>(dim) + 1);
      });
      stage.body = make_op(Op::mul, {stage.body, inside_axis(stage, factor, make_real(type_, 0))});
    }
    return add_stage(schedule_, std::move(stage));
  }

  /// Each part is a stage, and its number of columns.
  int add_side_by_side(const std::vector<std::pair<int, i64>>& parts) {
    i64 end = sum_of<i64>(parts, [](const auto& part) { return part.second; });
    Stage stage = start(maximum_.name + ".blocks", {schedule_.make_axis("column", end)});
    const Index column = stage.element.back();
    stage.body = make_real(type_, 0);
    for (const auto& [tensor, columns] : std::views::reverse(parts)) {
      const Index own = column - (end -= columns);
      stage.body = make_guarded(inside({own}, {columns}),
                                columns > 1 ? read(tensor, stage.element, own) : read(tensor, stage), stage.body);
    }
    return add_stage(schedule_, std::move(stage));
  }

  /// Makes a stage reduce over the blocks. `term` gets a block and a row.
  void reduce_blocks(int tensor, std::vector<Index> row,
                     const std::function<Expr(const std::vector<Index>&)>& term) {
    Stage& stage = schedule_.stages[tensor];
    stage.axes.back() = schedule_.make_axis("block", blocks_, true);
    row.insert(row.begin(), stage.axis(count_of(stage.shape)));
    stage.body = term(row);
    refresh_stage(schedule_, tensor);
  }

  Schedule& schedule_;
  int top_;
  Stage maximum_;
  Type type_;
  int rank_;
  i64 block_;
  Index length_;
  Index blocks_;
};

}  // namespace

bool can_rescale(const Schedule& schedule, int tensor) { return !weighted_sums(schedule, tensor).empty(); }

Rejection primitive::rescale(Schedule& schedule, int tensor, i64 block) {
  const std::vector<WeightedSum> sums = weighted_sums(schedule, tensor);
  if (sums.empty()) return Rejection::not_a_softmax;
  const Stage& stage = schedule.stages[tensor];
  if (block < 2 || block >= stage.axes.back().extent || count_of(stage.axes) + 2 > max_axes)
    return Rejection::bad_argument;
  Rescaler(schedule, tensor, block).run(sums);
  return Rejection::none;
}

}  // namespace hone
