#include "backend/c/printer.h"

#include <fmt/ranges.h>

#include <bit>

#include "kernel/ir/rounding.h"

namespace hone {
namespace {

/// Whether any partial sum can be beyond 32 bits.
bool is_wide(const Index& index) {
  double reach = std::abs(static_cast<double>(index.constant()));
  for (const Index::Term& term : index.terms()) {
    const Interval range = term.atom().bounds();
    reach +=
        std::abs(static_cast<double>(term.coefficient)) * static_cast<double>(std::max(-range.low, range.high));
  }
  return reach > INT32_MAX;
}

}  // namespace

void Printer::block(const std::string& head, const std::function<void()>& body) {
  line("{}{{", head.empty() ? head : head + " ");
  ++depth_;
  body();
  --depth_;
  line("}}");
}

void Printer::when(const Conditions& conditions, const std::function<void()>& body) {
  const std::string test = text(conditions);
  test == "true" ? body() : block("if (" + test + ")", body);
}

std::string Printer::converted(Type type, const std::string& value) const {
  return fmt::format(fmt::runtime(dialect_.conversion), name_of(type), value);
}

/// Unsigned division is cheaper and rounds the right way, so a dividend that may be negative is shifted first.
std::string Printer::atom(const Index::Term& term) const {
  if (!term.dividend) return term.id < 0 ? size_name(position_of_size(term.id)) : variable_name(term.id);
  if (term.kind == Index::Term::Kind::product)
    return fmt::to_string(
        fmt::join(mapped(term.dividend->terms(), [&](const auto& factor) { return atom(factor); }), " * "));
  const i64 shift = std::max<i64>(0, -floor_div(term.dividend->bounds().low, term.bound));
  const std::string dividend = text(*term.dividend + checked_mul(shift, term.bound));
  if (term.kind == Index::Term::Kind::remainder)
    return fmt::format(fmt::runtime(dialect_.remainder), term.bound, dividend);
  const std::string quotient = fmt::format(fmt::runtime(dialect_.quotient), term.bound, dividend);
  return shift == 0 ? quotient : fmt::format("({} - {})", quotient, shift);
}

std::string Printer::text(const Index& index) const {
  const bool wide = is_wide(index);
  std::string sum;
  const auto append = [&](i64 sign, const std::string& part) {
    sum += (sum.empty() ? (sign < 0 ? "-" : "") : (sign < 0 ? " - " : " + ")) + part;
  };
  for (const Index::Term& term : index.terms()) {
    const i64 factor = std::abs(term.coefficient);
    const bool is_bare =
        factor == 1 &&
        (!wide || (index.terms().size() == 1 && index.constant() == 0 && term.kind != Index::Term::Kind::product));
    append(term.coefficient, is_bare ? atom(term) : fmt::format("{}{} * {}", factor, wide ? "LL" : "", atom(term)));
  }
  if (index.constant() != 0 || sum.empty()) append(index.constant(), std::to_string(std::abs(index.constant())));
  return sum;
}

std::string Printer::text(const Conditions& conditions) const {
  std::vector<std::string> tests;
  for (const Condition& condition : conditions) {
    if (condition.decided() == true) continue;
    const Index moving = condition.value.without_constant();
    const i64 constant = condition.value.constant();
    if (!condition.equality && !moving.is_constant() && moving.terms()[0].coefficient < 0) {
      tests.push_back(fmt::format("{} < {}", text(moving * -1), constant + 1));
    } else {
      tests.push_back(fmt::format("{} {} {}", text(moving), condition.equality ? "==" : ">=", -constant));
    }
  }
  return tests.empty() ? "true" : fmt::format("{}", fmt::join(tests, " && "));
}

std::string Printer::constant(const Node& node) const {
  const Type type = node.type;
  if (type == Type::boolean) return node.integer != 0 ? "true" : "false";
  if (is_half(type))
    return fmt::format(fmt::runtime(dialect_.half_constant), name_of(type), half_bits(type, node.real));
  if (!is_float(type))
    return converted(type, node.integer == INT64_MIN ? "1ULL << 63" : std::to_string(node.integer));
  const auto single = static_cast<float>(node.real);
  if (!std::isfinite(node.real))
    return converted(type,
                     fmt::format(fmt::runtime(dialect_.float_from_bits), std::bit_cast<std::uint32_t>(single)));
  // The point is added here, since versions of fmt differ on what "{:#}" prints.
  std::string digits = type == Type::f32 ? fmt::to_string(single) : fmt::to_string(node.real);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  if (type == Type::f32) digits += 'f';
  return std::signbit(node.real) ? "(" + digits + ")" : digits;
}

std::string Printer::cast(Type from, Type to, const std::string& value) const {
  if (from == to) return value;
  if (is_half(from)) return cast(Type::f32, to, fmt::format("from_{}({})", name_of(from), value));
  if (is_half(to)) return fmt::format("to_{}({})", name_of(to), cast(from, Type::f32, value));
  if (is_float(to) || !is_float(from)) return converted(to, value);
  return fmt::format("saturated({}, {}, {})", value, constant(*make_integer(to, lowest_of(to))),
                     constant(*make_integer(to, highest_of(to))));
}

std::string Printer::operation(Op op, Type type, const std::string& a, const std::string& b,
                               const std::string& c) const {
  if (is_half(type) && op != Op::select) {
    const std::string result =
        operation(op, Type::f32, cast(type, Type::f32, a), b.empty() ? b : cast(type, Type::f32, b));
    return is_comparison(op) ? result : cast(Type::f32, type, result);
  }
  const bool real = is_float(type);
  const auto call = [&](std::string_view name) {
    return fmt::format("{}({}{}{})", name, a, b.empty() ? "" : ", ", b);
  };
  const auto math = [&](std::string_view name) { return call(std::string(name) + (type == Type::f32 ? "f" : "")); };
  const auto infix = [&](std::string_view sign) { return fmt::format("({} {} {})", a, sign, b); };
  // The overflow of signed integers is undefined, so they are added and multiplied as unsigned ones.
  const auto wrapping = [&](const std::string& value) {
    return fmt::format(fmt::runtime(dialect_.conversion), type == Type::i64 ? "u64" : "u32", value);
  };
  switch (op) {
    case Op::none: break;
    case Op::select: {
      const std::string chosen = fmt::format("({} ? {} : {})", a, b, c);
      return dialect_.select_promotes && type != Type::boolean && bytes_of(type) < 4 ? converted(type, chosen)
                                                                                     : chosen;
    }
    case Op::negate: return real ? fmt::format("(-{})", a) : converted(type, "0 - " + wrapping(a));
    case Op::add:
    case Op::sub:
    case Op::mul:
      return real ? infix(name_of(op))
                  : converted(type, fmt::format("{} {} {}", wrapping(a), name_of(op), wrapping(b)));
    case Op::div: return real ? infix("/") : call("floor_quotient");
    case Op::mod: return call(real ? "real_remainder" : "floor_remainder");
    case Op::min: return real ? math("fmin") : call("smaller");
    case Op::max: return real ? math("fmax") : call("larger");
    case Op::minimum:
    case Op::maximum: return call(name_of(op));
    case Op::less:
    case Op::less_equal:
    case Op::equal:
    case Op::not_equal: return infix(name_of(op));
    case Op::logical_not: return fmt::format("(!{})", a);
    case Op::logical_and: return infix("&&");
    case Op::logical_or: return infix("||");
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return converted(type, infix(name_of(op)));
    case Op::shift_left: return converted(type, call("shifted_left"));
    case Op::shift_right: return converted(type, call("shifted_right"));
    case Op::abs: return real ? math("fabs") : call("magnitude");
    case Op::round: return math("rint");
    case Op::floor:
    case Op::sqrt:
    case Op::exp:
    case Op::log:
    case Op::tanh:
    case Op::erf:
    case Op::sin:
    case Op::cos:
    case Op::atan:
    case Op::pow: return math(name_of(op));
    case Op::sigmoid: return fmt::format("(1 / (1 + {}))", operation(Op::exp, type, "-" + a));
    case Op::tf32: return call("to_tf32");
  }
  throw std::logic_error("not an operation");
}

// Only a CPU's schedules have words, so these two are plain C.
std::string Printer::word(const Node& node) const {
  const auto [type, addend] = packing_of(node);
  const int bits = 8 * bytes_of(type);
  std::vector<std::string> parts;
  parts.reserve(node.args.size());
  for (const Expr& part : node.args)
    parts.push_back(fmt::format("(u32)(u{})({} + {}) << {}", bits, text(part), addend, bits * parts.size()));
  return fmt::format("(i32)({})", fmt::join(parts, " | "));
}

std::string Printer::dot(const Node& node, const std::array<std::string, 2>& words) const {
  const DotTypes types = dot_types(node);
  std::string sum = "0";
  for (int shift = 0; shift < 8 * word_bytes; shift += 8 * bytes_of(types[0])) {
    const auto part = [&](int side) {
      return cast(types[side], node.type, converted(types[side], fmt::format("(u32){} >> {}", words[side], shift)));
    };
    sum = operation(Op::add, node.type, sum, operation(Op::mul, node.type, part(0), part(1)));
  }
  return sum;
}

std::string Printer::text(const Expr& expr, const std::string& sum) const {
  const auto arg = [&](size_t at) { return at < expr->args.size() ? text(expr->args[at], sum) : ""; };
  switch (expr->kind) {
    case Node::Kind::constant: return constant(*expr);
    case Node::Kind::index: return converted(Type::i64, text(expr->indices[0]));
    case Node::Kind::load: return element(*expr);
    case Node::Kind::gather:
      return fmt::format("{}[{} + {}]", buffer(expr->tensor), address(*expr),
                         text(displacement_of(*expr, tree_.buffers[expr->tensor].lengths()), sum));
    case Node::Kind::accumulator: return sum;
    case Node::Kind::guarded: return operation(Op::select, expr->type, text(expr->conditions), arg(0), arg(1));
    case Node::Kind::cast: return cast(expr->args[0]->type, expr->type, arg(0));
    case Node::Kind::word: return word(*expr);
    case Node::Kind::dot: return dot(*expr, {arg(0), arg(1)});
    case Node::Kind::scatter: throw std::logic_error("a nest has a scatter's place as its result");
    case Node::Kind::operation: break;
  }
  // A product of halves is rounded by its conversion anyway.
  if (is_rounded_product(*expr) && !is_half(expr->type))
    return fmt::format(fmt::runtime(dialect_.rounded_product), expr->type == Type::f32 ? 'f' : 'd', arg(0), arg(1));
  return operation(expr->op, expr->args.back()->type, arg(0), arg(1), arg(2));
}

}  // namespace hone
