// Recognises a stage as an implicit GEMM for a GPU. An axis that only one operand uses belongs to M or N, a reduced
// one to K, and any other to the batch.

#include "schedule/gemm.h"

#include <ranges>

#include "kernel/ir/lanes.h"

namespace hone {
namespace {

/// Tensor cores round toward zero. With a shorter K, that can exceed the error that the checker allows a sum.
constexpr i64 fewest_tensor_terms = 8;
constexpr i64 no_stride = INT64_MAX;
/// A load counts for an operand's direction if it moves at least once in so many steps, as for values of two bits.
constexpr i64 least_varying_share = 8;

bool is_zero_guard(const Expr& expr) { return expr->kind == Node::Kind::guarded && is_zero(expr->args[1]); }

Expr or_zero(const std::vector<Condition>& conditions, const Expr& value) {
  return make_guarded(conditions, value, make_integer(value->type, 0));
}

Expr without_zero_guards(const Expr& expr) {
  return is_zero_guard(expr) ? without_zero_guards(expr->args[0]) : expr;
}

/// Strips the outermost operation, looking through zero-padding guards. Null if it is not the one wanted.
Expr peel(const Expr& expr, bool (*wanted)(const Node&)) {
  if (!is_zero_guard(expr)) return wanted(*expr) ? expr->args[0] : nullptr;
  const Expr inner = peel(expr->args[0], wanted);
  return inner ? or_zero(expr->conditions, inner) : nullptr;
}

bool widens(const Node& node) {
  return node.kind == Node::Kind::cast && node.args[0]->type != Type::boolean && !is_half(node.type) &&
         bytes_of(node.args[0]->type) < bytes_of(node.type);
}

/// Both are null if the term is no product.
std::array<Expr, 2> gemm_operands_of(const Expr& term) {
  if (term->op == Op::mul) return {term->args[0], term->args[1]};
  if (term->kind == Node::Kind::cast && term->type == Type::f32 && is_half(term->args[0]->type))
    return gemm_operands_of(term->args[0]);
  if (!is_zero_guard(term)) return {};
  const auto [first, second] = gemm_operands_of(term->args[0]);
  if (!first) return {};
  return {or_zero(term->conditions, first), or_zero(term->conditions, second)};
}

class GemmMatcher {
 public:
  GemmMatcher(const Schedule& schedule, int tensor, const Stage& stage)
      : schedule_(schedule), stage_(stage), tensor_(tensor), values_(stage_.axes.size()) {}

  std::shared_ptr<const Gemm> run(bool has_gemm_axes) {
    std::array<Expr, 2> operands = gemm_operands_of(stage_.body);
    if (stage_.reducer != Reducer::sum || !operands[0]) return nullptr;
    if (has_gemm_axes) {
      classes_ = {{{Gemm::row}, {Gemm::column}, {Gemm::batch}, {Gemm::k}}};
      if (uses_var(operands[0], Gemm::column)) std::swap(operands[0], operands[1]);
      if (uses_var(operands[0], Gemm::column) || uses_var(operands[1], Gemm::row)) return nullptr;
    } else {
      classify(operands);
    }
    if (classes_[Gemm::k].empty() || (classes_[Gemm::row].empty() && classes_[Gemm::column].empty()))
      return nullptr;
    // An index cannot be divided by a run-time size.
    const auto has_fixed_periods = [&](const std::vector<int>& axes) {
      return std::ranges::none_of(axes | std::views::drop(1),
                                  [&](int axis) { return stage_.axes[axis].varying_length.has_value(); });
    };
    if (!std::ranges::all_of(classes_, has_fixed_periods)) return nullptr;
    reindex();
    narrow(operands);
    for (const int side : {0, 1}) gemm_.operands[side] = describe(operands[side], side);

    const Type written = stage_.body->type;
    gemm_.sum_type = is_half(written) ? Type::f32 : written;
    const Expr sum = make_cast(written, make_accumulator(gemm_.sum_type));
    gemm_.epilogue = substitute(with_accumulator(stage_.epilogue, sum), values_);
    gemm_.result = substitute(make_load(stage_.type, tensor_, stage_.element), values_);
    gemm_.widest_result = widest_run(gemm_.result, Gemm::column);
    return std::make_shared<const Gemm>(std::move(gemm_));
  }

  Expr replace_operand(int side, const std::function<Expr(const Expr&, const std::vector<int>&)>& replacement) {
    std::array<Expr, 2> operands = gemm_operands_of(stage_.body);
    classify(operands);
    const Expr narrowed = peel(operands[side], widens);
    const Expr operand = narrowed ? narrowed : operands[side];
    std::vector<int> axes;
    for (const int variable : {int{Gemm::batch}, side, int{Gemm::k}})
      append_all(axes, filtered(classes_[variable], [&](int axis) { return uses_var(operand, axis); }));
    const Expr core = without_zero_guards(operand);
    // Rounding again changes nothing, and keeps the product one for tensor cores.
    const Expr read = replacement(operand, axes);
    const Expr replaced = core->op == Op::tf32 ? make_op(Op::tf32, {read}) : read;
    return rewrite(stage_.body, [&](const Expr& node) { return node == core ? replaced : nullptr; });
  }

 private:
  /// The columns get the result's most contiguous axis, so that stores coalesce.
  void classify(std::array<Expr, 2>& operands) {
    for (const int axis : spatial_axes_by_stride(stage_)) {
      const bool first = uses_var(operands[0], axis);
      const bool second = uses_var(operands[1], axis);
      classes_[first == second ? Gemm::batch : first ? Gemm::row : Gemm::column].push_back(axis);
      if (first && !second) {
        std::swap(operands[0], operands[1]);
        std::swap(classes_[Gemm::row], classes_[Gemm::column]);
      }
    }
    for (int axis = 0; axis < count_of(stage_.axes); ++axis) {
      if (stage_.axes[axis].reduce && stage_.axes[axis].extent > 1) classes_[Gemm::k].push_back(axis);
    }
  }

  void reindex() {
    for (int variable = 0; variable < count_of(classes_); ++variable) {
      const Index& length = gemm_.lengths[variable] =
          elements_in(mapped(classes_[variable], [&](int axis) { return stage_.axes[axis].length(); }));
      gemm_.extents[variable] = value_at(length, schedule_.anchor);
      i64 inside = extent_of(length);
      for (const int axis : classes_[variable]) {
        inside /= stage_.axes[axis].extent;
        values_[axis] = Index(variable_below(variable, length)) / inside % stage_.axes[axis].extent;
      }
    }
  }

  void narrow(std::array<Expr, 2>& operands) {
    const auto rounds = [](const Node& node) { return node.op == Op::tf32; };
    const std::array unrounded{peel(operands[0], rounds), peel(operands[1], rounds)};
    gemm_.rounds_to_tf32 = unrounded[0] && unrounded[1];
    for (const int side : {0, 1}) {
      if (Expr inner = gemm_.rounds_to_tf32 ? unrounded[side] : peel(operands[side], widens))
        operands[side] = inner;
    }
  }

  i64 stride_along(const Expr& operand, int variable) const {
    i64 least = no_stride;
    for (const Node* load : loads_in(operand)) {
      const Index address = schedule_.address_of(*load);
      const std::vector<int> moving = filtered(classes_[variable], [&](int axis) { return address.uses(axis); });
      if (moving.empty()) continue;
      // On average, so that an index such as k / 2 has one too.
      const i64 last = stage_.axes[moving.back()].extent - 1;
      const auto address_at = [&](i64 value) {
        return address.evaluate([&](VarId id) {
          return id == moving.back() ? value : id < 0 ? schedule_.anchor[position_of_size(id)] : 0;
        });
      };
      const i64 distance = std::abs(address_at(last) - address_at(0));
      // A few scales matter less than the many elements that they serve.
      if (distance * least_varying_share >= last && distance > 0) least = std::min(least, ceil_div(distance, last));
    }
    return least;
  }

  Gemm::Operand describe(const Expr& written, int side) const {
    const i64 across = stride_along(written, side);
    const i64 along = stride_along(written, Gemm::k);
    Gemm::Operand operand{substitute(written, values_), along <= across, std::min(along, across)};
    const Expr core = is_zero_guard(operand.value) ? operand.value->args[0] : operand.value;
    operand.is_copy = core->kind == Node::Kind::load;
    const Expr source = operand.is_copy ? schedule_.stages[core->tensor].body : nullptr;
    const bool is_rounded = source && schedule_.stages[core->tensor].reducer == Reducer::none &&
                            without_zero_guards(source)->op == Op::tf32;
    operand.needs_rounding = gemm_.rounds_to_tf32 && !is_rounded;
    operand.widest = widest_run(operand.value, operand.along_k ? Gemm::k : side);
    return operand;
  }

  int widest_run(const Expr& value, VarId variable) const {
    int lanes = widest_access_bytes / bytes_of(value->type);
    while (lanes > 1 && !has_runs(value, variable, {Gemm::k + 1, lanes})) lanes /= 2;
    return lanes;
  }

  bool has_runs(const Expr& value, VarId variable, const Var& lane) const {
    if (gemm_.lengths[variable] % lane.extent != Index(0)) return false;
    const Expr by_lane = substitute(value, [&](const Var& var) {
      return var.id == variable ? Index(Var{var.id, var.extent / lane.extent}) * lane.extent + lane : Index(var);
    });
    const auto is_aligned = [&](const Node* load) {
      // A copy cannot repeat elements, as a formula that unpacks them does.
      const i64 length = run_length(schedule_.address_of(*load), lane);
      return without_zero_guards(by_lane).get() == load ? length == lane.extent : length > 1;
    };
    const auto diverges = [&](const Node& node) {
      return !std::ranges::all_of(node.conditions, [&](const Condition& each) { return is_uniform(each, lane); });
    };
    return std::ranges::any_of(loads_in(by_lane), is_aligned) && !any_node(by_lane, diverges);
  }

  const Schedule& schedule_;
  const Stage& stage_;
  int tensor_;
  std::array<std::vector<int>, 4> classes_;
  std::vector<Index> values_;
  Gemm gemm_;
};

}  // namespace

bool Gemm::suits_tensor_cores() const {
  const Type first = operands[0].value->type;
  const bool halves = is_half(first) && first == operands[1].value->type && sum_type == Type::f32;
  const bool integers = bytes(0) == 1 && bytes(1) == 1 && sum_type == Type::i32;
  return bounds_over_range(lengths[k]).low >= fewest_tensor_terms && (halves || integers || rounds_to_tf32);
}

std::shared_ptr<const Gemm> match_gemm(const Schedule& schedule, int tensor) {
  return match_gemm(schedule, tensor, schedule.stages[tensor], false);
}

std::shared_ptr<const Gemm> match_gemm(const Schedule& schedule, int tensor, const Stage& stage,
                                       bool has_gemm_axes) {
  return GemmMatcher(schedule, tensor, stage).run(has_gemm_axes);
}

std::array<Expr, 2> narrow_factors_of(const Expr& term) {
  std::array<Expr, 2> factors = gemm_operands_of(term);
  for (Expr& factor : factors) {
    if (const Expr narrowed = factor ? peel(factor, widens) : nullptr) factor = narrowed;
  }
  return factors;
}

std::shared_ptr<const Gemm> gemm_at_sizes(Gemm gemm, const SizeValues& values) {
  std::ranges::copy(gemm.extents, gemm.lengths.begin());
  for (Expr* expr : {&gemm.operands[0].value, &gemm.operands[1].value, &gemm.epilogue, &gemm.result})
    *expr = at_sizes(*expr, values);
  return std::make_shared<const Gemm>(std::move(gemm));
}

Expr replace_gemm_operand(const Schedule& schedule, int tensor, int side,
                          const std::function<Expr(const Expr&, const std::vector<int>&)>& replacement) {
  return GemmMatcher(schedule, tensor, schedule.stages[tensor]).replace_operand(side, replacement);
}

}  // namespace hone
