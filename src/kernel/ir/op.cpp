#include "kernel/ir/op.h"

#include <array>

#include "kernel/ir/rounding.h"

namespace hone {
namespace {

i64 wrapping(u64 value) { return static_cast<i64>(value); }
i64 negated(i64 value) { return wrapping(0 - static_cast<u64>(value)); }

double real_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#define REALS(value) [](double a, [[maybe_unused]] double b) -> double { return value; }
#define INTEGERS(value) [](i64 a, [[maybe_unused]] i64 b) -> i64 { return value; }
#define BOTH(value) REALS(value), INTEGERS(value)

/// The table of operations. The parser, the printers, the reference and the cost models all read it.
constexpr OpInfo describe(Op op) {
  using enum OpClass;
  // clang-format off
  switch (op) {
    case Op::none: break;
    case Op::select: return {"select", 3, selection};
    case Op::negate: return {"-", 1, addition, 1, REALS(-a), INTEGERS(negated(a))};
    case Op::add: return {"+", 2, addition, 1, REALS(a + b), INTEGERS(wrapping(static_cast<u64>(a) + b))};
    case Op::sub: return {"-", 2, addition, 1, REALS(a - b), INTEGERS(wrapping(static_cast<u64>(a) - b))};
    case Op::mul: return {"*", 2, multiplication, 1, REALS(a * b), INTEGERS(wrapping(static_cast<u64>(a) * b))};
    case Op::div: return {"/", 2, division, 6, REALS(a / b), INTEGERS(b == 0 ? 0 : b == -1 ? negated(a) : floor_div(a, b))};
    case Op::mod: return {"%", 2, division, 20, real_remainder, INTEGERS(b == 0 || b == -1 ? 0 : floor_mod(a, b))};
    case Op::min: return {"min", 2, extremum, 1, BOTH(std::min(a, b))};
    case Op::max: return {"max", 2, extremum, 1, BOTH(std::max(a, b))};
    case Op::minimum: return {"minimum", 2, extremum, 1, BOTH(std::isnan(b) ? b : std::min(a, b))};
    case Op::maximum: return {"maximum", 2, extremum, 1, BOTH(std::isnan(b) ? b : std::max(a, b))};
    case Op::less: return {"<", 2, comparison, 1, BOTH(a < b)};
    case Op::less_equal: return {"<=", 2, comparison, 1, BOTH(a <= b)};
    case Op::equal: return {"==", 2, comparison, 1, BOTH(a == b)};
    case Op::not_equal: return {"!=", 2, comparison, 1, BOTH(a != b)};
    case Op::logical_not: return {"not", 1, logic, 1, nullptr, INTEGERS(1 - a)};
    case Op::logical_and: return {"and", 2, logic, 1, nullptr, INTEGERS(a & b)};
    case Op::logical_or: return {"or", 2, logic, 1, nullptr, INTEGERS(a | b)};
    case Op::bit_and: return {"&", 2, bitwise, 1, nullptr, INTEGERS(a & b)};
    case Op::bit_or: return {"|", 2, bitwise, 1, nullptr, INTEGERS(a | b)};
    case Op::bit_xor: return {"^", 2, bitwise, 1, nullptr, INTEGERS(a ^ b)};
    case Op::shift_left: return {"<<", 2, bitwise, 1, nullptr, INTEGERS(b < 0 || b > 63 ? 0 : wrapping(static_cast<u64>(a) << b))};
    case Op::shift_right: return {">>", 2, bitwise, 1, nullptr, INTEGERS(a >> (b < 0 || b > 63 ? 63 : b))};
    case Op::abs: return {"abs", 1, function, 1, REALS(std::abs(a)), INTEGERS(a < 0 ? negated(a) : a)};
    case Op::floor: return {"floor", 1, function, 1, REALS(std::floor(a))};
    case Op::round: return {"round", 1, function, 1, REALS(std::nearbyint(a))};
    case Op::sqrt: return {"sqrt", 1, function, 10, REALS(std::sqrt(a))};
    case Op::exp: return {"exp", 1, transcendental, 11, REALS(std::exp(a))};
    case Op::log: return {"log", 1, transcendental, 20, REALS(std::log(a))};
    case Op::tanh: return {"tanh", 1, transcendental, 20, REALS(std::tanh(a))};
    case Op::erf: return {"erf", 1, transcendental, 18, REALS(std::erf(a))};
    case Op::sin: return {"sin", 1, transcendental, 25, REALS(std::sin(a))};
    case Op::cos: return {"cos", 1, transcendental, 25, REALS(std::cos(a))};
    case Op::atan: return {"atan", 1, transcendental, 25, REALS(std::atan(a))};
    case Op::sigmoid: return {"sigmoid", 1, transcendental, 15, REALS(1 / (1 + std::exp(-a)))};
    case Op::pow: return {"pow", 2, transcendental, 50, REALS(std::pow(a, b))};
    case Op::tf32: return {"tf32", 1, conversion, 1, REALS(round_to_tf32(static_cast<float>(a)))};
  }
  // clang-format on
  return {};
}

constexpr auto op_table = [] {
  std::array<OpInfo, UINT8_MAX + 1> rows;
  for (size_t number = 0; number < rows.size(); ++number) rows[number] = describe(static_cast<Op>(number));
  return rows;
}();

}  // namespace

const OpInfo& info_of(Op op) { return op_table[static_cast<size_t>(op)]; }

}  // namespace hone
