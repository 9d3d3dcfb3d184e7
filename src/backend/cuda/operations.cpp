#include "backend/cuda/operations.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "kernel/ir/print.h"
#include "kernel/ir/rounding.h"

namespace hone::cuda {
namespace {

std::string real_operation(Op op, Type type, const std::string& a, const std::string& b) {
  const char* suffix = type == Type::f32 ? "f" : "";
  switch (op) {
    case Op::negate: return fmt::format("(-{})", a);
    case Op::abs: return fmt::format("fabs{}({})", suffix, a);
    case Op::round: return fmt::format("rint{}({})", suffix, a);
    case Op::sigmoid: return fmt::format("(1 / (1 + exp{}(-{})))", suffix, a);
    case Op::tf32: return fmt::format("to_tf32({})", a);
    case Op::mod: return fmt::format("real_remainder({}, {})", a, b);
    case Op::min:
    case Op::max: return fmt::format("f{}{}({}, {})", name_of(op), suffix, a, b);
    case Op::minimum:
    case Op::maximum: return fmt::format("{}({}, {})", name_of(op), a, b);
    case Op::pow: return fmt::format("pow{}({}, {})", suffix, a, b);
    default:
      return b.empty() ? fmt::format("{}{}({})", name_of(op), suffix, a)
                       : fmt::format("({} {} {})", a, name_of(op), b);
  }
}

std::string integer_operation(Op op, Type type, const std::string& a, const std::string& b) {
  const char* wrapping = type == Type::i64 ? "u64" : "u32";
  switch (op) {
    case Op::negate: return fmt::format("{}(0 - {}({}))", name_of(type), wrapping, a);
    case Op::abs: return fmt::format("magnitude({})", a);
    case Op::div: return fmt::format("floor_quotient({}, {})", a, b);
    case Op::mod: return fmt::format("floor_remainder({}, {})", a, b);
    case Op::min: return fmt::format("smaller({}, {})", a, b);
    case Op::max: return fmt::format("larger({}, {})", a, b);
    case Op::logical_not: return fmt::format("(!{})", a);
    case Op::logical_and: return fmt::format("({} && {})", a, b);
    case Op::logical_or: return fmt::format("({} || {})", a, b);
    default: return fmt::format("{0}({1}({2}) {3} {1}({4}))", name_of(type), wrapping, a, name_of(op), b);
  }
}

}  // namespace

std::string constant_text(const Node& constant) {
  const Type type = constant.type;
  const double real = constant.real;
  if (type == Type::boolean) return constant.integer != 0 ? "true" : "false";
  if (is_half(type)) return fmt::format("{}{{{:#x}}}", name_of(type), half_bits(type, real));
  if (!is_float(type)) {
    return constant.integer == INT64_MIN ? "i64(1ULL << 63)"
                                         : fmt::format("{}({})", name_of(type), constant.integer);
  }
  if (!std::isfinite(real))
    return fmt::format("{}(__uint_as_float({:#x}u))", name_of(type),
                       std::bit_cast<std::uint32_t>(static_cast<float>(real)));
  const std::string digits =
      type == Type::f32 ? fmt::format("{:#}f", static_cast<float>(real)) : fmt::format("{:#}", real);
  return std::signbit(real) ? "(" + digits + ")" : digits;
}

std::string cast_text(Type from, Type to, const std::string& value) {
  if (from == to) return value;
  if (is_half(from)) return cast_text(Type::f32, to, fmt::format("from_{}({})", name_of(from), value));
  if (is_half(to)) return fmt::format("to_{}({})", name_of(to), cast_text(from, Type::f32, value));
  if (is_float(to) || !is_float(from)) return fmt::format("{}({})", name_of(to), value);
  return fmt::format("saturated({}, {}, {})", value, constant_text(*make_integer(to, lowest_of(to))),
                     constant_text(*make_integer(to, highest_of(to))));
}

std::string operation_text(Op op, Type type, const std::string& a, const std::string& b) {
  if (is_half(type)) {
    const std::string result =
        operation_text(op, Type::f32, cast_text(type, Type::f32, a), b.empty() ? b : cast_text(type, Type::f32, b));
    return is_comparison(op) ? result : cast_text(Type::f32, type, result);
  }
  if (is_comparison(op)) return fmt::format("({} {} {})", a, name_of(op), b);
  return (is_float(type) ? real_operation : integer_operation)(op, type, a, b);
}

}  // namespace hone::cuda
