#include "model/lengths.h"

#include "model/graph.h"

namespace hone::model {
namespace {

/// An f32 holds every whole number up to this.
constexpr i64 largest_exact_float = 1 << 24;

/// A term as its sorted factors and its coefficient.
using Monomial = std::pair<Indices, i64>;

/// The first by degree, and then by the order of the factors.
Monomial leading_term(const Index& polynomial) {
  Monomial leader{{}, polynomial.constant()};
  for (const Index::Term& term : polynomial.terms()) {
    Indices factors = term.kind == Index::Term::Kind::product ? mapped(term.dividend->terms(), &Index::Term::atom)
                                                              : Indices{term.atom()};
    if (std::pair(factors.size(), factors) > std::pair(leader.first.size(), leader.first))
      leader = {std::move(factors), term.coefficient};
  }
  return leader;
}

Expr truth(std::optional<bool> answer) { return answer ? make_integer(Type::boolean, *answer ? 1 : 0) : nullptr; }

/// Null where the result is no formula.
Expr combine_lengths(Op op, Type type, const Index& a, const Index& b) {
  const auto number = [&](const Index& result) { return make_cast(type, make_length(result)); };
  const auto holds = [](const Index& value, bool equality = false) { return Condition{value, equality}.decided(); };
  const bool divides = b.is_constant() && b.constant() != 0;
  if (op == Op::add) return number(a + b);
  if (op == Op::sub) return number(a - b);
  if (op == Op::mul) return number(a * b);
  if (op == Op::div && divides) return number(a / b.constant());
  // In this form it cancels in ONNX's division, which is the dividend less the remainder over the divisor.
  if (op == Op::mod && divides) return number(a - a / b.constant() * b.constant());
  if (const std::optional<Index> quotient = op == Op::div || op == Op::mod ? exact_quotient(a, b) : std::nullopt)
    return number(op == Op::div ? *quotient : 0);
  if (is_extremum(op) && (holds(a - b) == true || holds(b - a) == true))
    return number((holds(a - b) == true) == (ignoring_nan(op) == Op::max) ? a : b);
  if (op == Op::less) return truth(holds(b - a - 1));
  if (op == Op::less_equal) return truth(holds(b - a));
  const std::optional<bool> are_equal = holds(a - b, true);
  return are_equal && (op == Op::equal || op == Op::not_equal) ? truth(*are_equal == (op == Op::equal)) : nullptr;
}

}  // namespace

bool is_not_negative(const Index& value, std::string_view what) {
  const std::optional<bool> answer = Condition{value}.decided();
  require(answer.has_value(), "whether {} differs over the range; narrow that, or fix the size", what);
  return *answer;
}

Index clamped_length(const Index& value, const Index& low, const Index& high, std::string_view what) {
  if (Condition{low - value}.decided() == true) return low;
  if (Condition{value - high}.decided() == true) return high;
  return !is_not_negative(value - low, what) ? low : is_not_negative(high - value, what) ? value : high;
}

i64 fixed_length(const Index& length, std::string_view what) {
  require(length.is_constant(), "{} cannot depend on a size that has a range; give that size one value", what);
  return length.constant();
}

bool same_lengths(const Lengths& a, const Lengths& b) { return std::ranges::equal(a, b, same_length); }

std::optional<Index> exact_quotient(Index dividend, const Index& divisor) {
  const auto [factors, coefficient] = leading_term(divisor);
  Index quotient;
  while (coefficient != 0 && dividend != Index(0)) {
    const auto [own, own_coefficient] = leading_term(dividend);
    if (own_coefficient % coefficient != 0 || !std::ranges::includes(own, factors)) return std::nullopt;
    Indices others;
    std::ranges::set_difference(own, factors, std::back_inserter(others));
    const Index part = elements_in(others) * (own_coefficient / coefficient);
    quotient = quotient + part;
    dividend = dividend - part * divisor;
  }
  return coefficient == 0 ? std::nullopt : std::optional(quotient);
}

std::optional<Indices> reindexed(const Indices& at, const Lengths& from, const Lengths& to) {
  if (are_fixed(from) && are_fixed(to)) return unflatten(flatten(at, from), mapped(to, &Index::constant));
  // The two shapes are cut wherever they have covered as many elements, and each run is reshaped on its own.
  Indices result;
  int begin = 0;
  for (int end = 1; end <= count_of(from); ++end) {
    for (int to_end = count_of(to); to_end > count_of(result); --to_end) {
      if (!same_length(elements_in(part_of(from, 0, end)), elements_in(part_of(to, 0, to_end)))) continue;
      const Lengths run = part_of(to, count_of(result), to_end);
      const auto outermost = std::ranges::find_if(run, [](const Index& length) { return length != Index(1); });
      if (outermost != run.end() && !are_fixed({outermost + 1, run.end()})) return std::nullopt;
      append_all(result,
                 unflatten(flatten(part_of(at, begin, end), part_of(from, begin, end)), mapped(run, extent_of)));
      begin = end;
    }
  }
  return result;
}

std::optional<Index> length_in(const Expr& expr) {
  if (expr->kind == Node::Kind::index) return expr->indices[0];
  if (expr->kind == Node::Kind::constant) return make_cast(Type::i64, expr)->integer;
  if (expr->kind != Node::Kind::cast || bytes_of(expr->type) < bytes_of(Type::i32)) return std::nullopt;
  std::optional<Index> length = length_in(expr->args[0]);
  const i64 largest = expr->type == Type::f32 ? largest_exact_float : INT32_MAX;
  return length && length->bounds().low >= -largest && length->bounds().high <= largest ? length : std::nullopt;
}

Expr folded(const Node& node, std::vector<Expr> args) {
  if (node.kind == Node::Kind::cast) return make_cast(node.type, args[0]);
  if (node.op == Op::select) return make_op(node.op, std::move(args));
  if (node.op == Op::logical_and && is_zero(args[1])) return args[1];
  const OpInfo& info = info_of(node.op);
  const Node& first = *args.front();
  const Node& last = *args.back();
  if (first.kind == Node::Kind::constant && last.kind == Node::Kind::constant) {
    if (!is_float(first.type)) return make_integer(node.type, info.on_integers(first.integer, last.integer));
    return make_cast(node.type, make_real(Type::f64, info.on_reals(first.real, last.real)));
  }
  const std::optional<Index> a = length_in(args.front());
  const std::optional<Index> b = length_in(args.back());
  Expr result;
  if (a && b && !is_float(first.type))
    result = node.op == Op::negate ? combine_lengths(Op::sub, node.type, 0, *a)
                                   : combine_lengths(node.op, node.type, *a, *b);
  return result ? result : make_op(node.op, std::move(args));
}

}  // namespace hone::model
