#include "backend/c/c_expressions.h"

#include <fmt/format.h>

#include <cmath>

#include "kernel/ir/print.h"

namespace hone::c {
namespace {

constexpr std::string_view helpers = R"(typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
int omp_get_thread_num(void);
int omp_get_num_threads(void);

#define BITS(From, To, value) ((union { From from; To to; }){(value)}.to)
#define from_f16(bits) ((f32)BITS(u16, _Float16, bits))
#define to_f16(value) BITS(_Float16, u16, (_Float16)(value))
static inline f32 from_bf16(u16 bits) { return BITS(u32, f32, (u32)bits << 16); }
static inline u16 to_bf16(f32 x) {
  u32 bits = BITS(f32, u32, x);
  return x != x ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
static inline f32 tf32(f32 x) { return x != x ? x : BITS(u32, f32, (BITS(f32, u32, x) + 0x1000) & ~0x1FFFu); }
#define ORDERED(T) \
  static inline T min_##T(T a, T b) { return a < b ? a : b; } \
  static inline T max_##T(T a, T b) { return a > b ? a : b; }
ORDERED(i8) ORDERED(u8) ORDERED(i16) ORDERED(i32) ORDERED(i64) ORDERED(f32) ORDERED(f64)
#define KEEPING_NAN(T) \
  static inline T minimum_##T(T a, T b) { return b < a || b != b ? b : a; } \
  static inline T maximum_##T(T a, T b) { return b > a || b != b ? b : a; }
KEEPING_NAN(f32) KEEPING_NAN(f64)
/* A compiler does not fuse a product with an addition across a test of it, and can still make vectors of both. */
static inline f32 rounded_f32(f32 x) { return x == x ? x : __builtin_nanf(""); }
static inline f64 rounded_f64(f64 x) { return x == x ? x : __builtin_nan(""); }
static inline i64 magnitude(i64 a) { return a < 0 ? 0 - (u64)a : a; }
static inline i64 quotient(i64 a, i64 b) {
  return b == 0 ? 0 : b == -1 ? 0 - (u64)a : a / b - (a % b != 0 && (a < 0) != (b < 0));
}
static inline i64 rest(i64 a, i64 b) {
  return b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}
static inline f64 real_rest(f64 a, f64 b) {
  f64 r = __builtin_fmod(a, b);
  return r != 0 && (r < 0) != (b < 0) ? r + b : r;
}
static inline i64 saturated(f64 x, i64 low, i64 high) { return x != x ? 0 : x <= low ? low : x >= high ? high : (i64)x; }
)";

std::string integer_text(i64 value) {
  return value == INT64_MIN ? "(i64)(1ULL << 63)" : fmt::format("({}LL)", value);
}

std::string constant_text(const Node& node) {
  if (!is_float(node.type)) return fmt::format("({}){}", value_type(node.type), integer_text(node.integer));
  const char* sign = std::signbit(node.real) ? "-" : "";
  const std::string magnitude = std::isnan(node.real)   ? "__builtin_nan(\"\")"
                                : std::isinf(node.real) ? "__builtin_inf()"
                                                        : fmt::format("{:#}", std::abs(node.real));
  return fmt::format("({})({}{})", value_type(node.type), sign, magnitude);
}

std::string converted(Type to, const std::string& value) {
  return is_half(to) ? fmt::format("from_{0}(to_{0}((f32)({1})))", name_of(to), value)
                     : fmt::format("({})({})", value_type(to), value);
}

std::string real_operation(Op op, Type type, const std::string& a, const std::string& b) {
  const auto call = [&](std::string_view name, const std::string& arguments) {
    return fmt::format("__builtin_{}{}({})", name, type == Type::f64 ? "" : "f", arguments);
  };
  switch (op) {
    case Op::negate: return "-" + a;
    case Op::abs: return call("fabs", a);
    case Op::round: return call("rint", a);
    case Op::sigmoid: return fmt::format("1 / (1 + {})", call("exp", "-" + a));
    case Op::tf32: return fmt::format("tf32({})", a);
    case Op::mod: return fmt::format("real_rest({}, {})", a, b);
    case Op::pow: return call("pow", a + ", " + b);
    default: return b.empty() ? call(name_of(op), a) : fmt::format("{} {} {}", a, name_of(op), b);
  }
}

std::string integer_operation(Op op, Type type, const std::string& a, const std::string& b) {
  const char* wrapping = type == Type::i64 ? "u64" : "u32";
  switch (op) {
    case Op::negate: return fmt::format("0 - ({}){}", wrapping, a);
    case Op::abs: return fmt::format("magnitude({})", a);
    case Op::div: return fmt::format("quotient({}, {})", a, b);
    case Op::mod: return fmt::format("rest({}, {})", a, b);
    case Op::logical_not: return "!" + a;
    case Op::logical_and: return fmt::format("{} && {}", a, b);
    case Op::logical_or: return fmt::format("{} || {}", a, b);
    default: return fmt::format("({0}){1} {2} ({0}){3}", wrapping, a, name_of(op), b);
  }
}

std::string element(const LoopTree& tree, const Node& load) {
  std::string address = text(tree.address_of(load));
  if (load.kind == Node::Kind::gather)
    address += " + " + text(tree, displacement_of(load, tree.buffers[load.tensor].shape));
  return fmt::format("{}[{}]", buffer(load.tensor), address);
}

std::string join_text(const LoopTree& tree, const Node& join) {
  const Type type = packing_of(join).type;
  const int bits = 8 * bytes_of(type);
  std::vector<std::string> parts;
  for (const Expr& part : join.args) {
    const std::string value = is_half(type) ? fmt::format("to_bf16({})", text(tree, part))
                                            : fmt::format("{} + {}", text(tree, part), packing_of(join).addend);
    parts.push_back(fmt::format("(u32)(u{})({}) << {}", bits, value, bits * parts.size()));
  }
  return fmt::format("(i32)({})", fmt::join(parts, " | "));
}

std::string dot_text(const Node& dot, const std::array<std::string, 2>& words) {
  const DotTypes types = dot_types(dot);
  std::string sum = "0";
  for (int shift = 0; shift < 8 * word_bytes; shift += 8 * bytes_of(types[0])) {
    const auto part = [&](int side) {
      const std::string bits = fmt::format("({})((u32){} >> {})", element_type(types[side]), words[side], shift);
      return is_half(types[side]) ? fmt::format("from_bf16({})", bits) : bits;
    };
    sum = operation(Op::add, dot.type, sum, operation(Op::mul, dot.type, part(0), part(1)));
  }
  return sum;
}

}  // namespace

std::string_view prelude() { return helpers; }
std::string variable(VarId id) { return fmt::format("v{}", id); }
std::string buffer(int id) { return fmt::format("t{}", id); }
std::string_view value_type(Type type) {
  return type == Type::boolean ? "int" : is_half(type) ? "f32" : name_of(type);
}
std::string_view element_type(Type type) { return is_half(type) ? "u16" : name_of(type); }

std::string text(const Index& index) {
  std::vector<std::string> parts;
  for (const Index::Term& term : index.terms()) {
    std::string atom = variable(term.id);
    if (term.dividend) {
      const bool divides = term.kind == Index::Term::Kind::quotient;
      atom = term.dividend->bounds().low >= 0
                 ? fmt::format("(({}) {} {})", text(*term.dividend), divides ? '/' : '%', term.bound)
                 : fmt::format("{}({}, {})", divides ? "quotient" : "rest", text(*term.dividend), term.bound);
    }
    parts.push_back(term.coefficient == 1 ? atom : fmt::format("{} * {}", term.coefficient, atom));
  }
  if (index.constant() != 0 || parts.empty()) parts.push_back(std::to_string(index.constant()));
  return fmt::format("{}", fmt::join(parts, " + "));
}

std::string operation(Op op, Type type, const std::string& a, const std::string& b) {
  if (is_comparison(op)) return fmt::format("({} {} {})", a, name_of(op), b);
  if (is_extremum(op)) return fmt::format("{}_{}({}, {})", name_of(op), value_type(type), a, b);
  return converted(type, (is_float(type) ? real_operation : integer_operation)(op, type, a, b));
}

std::string text(const LoopTree& tree, const Expr& expr, const std::string& sum) {
  const auto arg = [&](size_t at) { return at < expr->args.size() ? text(tree, expr->args[at], sum) : ""; };
  const Type type = expr->type;
  switch (expr->op) {
    case Op::constant: return constant_text(*expr);
    case Op::index: return converted(type, text(expr->indices[0]));
    case Op::accumulator: return sum;
    case Op::load:
    case Op::gather:
      return is_half(type) ? fmt::format("from_{}({})", name_of(type), element(tree, *expr)) : element(tree, *expr);
    case Op::guarded: {
      std::vector<std::string> tests;
      tests.reserve(expr->conditions.size());
      for (const Condition& condition : expr->conditions)
        tests.push_back(text(condition.value) + (condition.equality ? " == 0" : " >= 0"));
      return fmt::format("({} ? {} : {})", fmt::join(tests, " && "), arg(0), arg(1));
    }
    case Op::select: return fmt::format("({} ? {} : {})", arg(0), arg(1), arg(2));
    case Op::join: return join_text(tree, *expr);
    case Op::dot: return dot_text(*expr, {arg(0), arg(1)});
    case Op::cast:
      if (is_float(type) || !is_float(expr->args[0]->type)) return converted(type, arg(0));
      return converted(type, fmt::format("saturated({}, {}, {})", arg(0), integer_text(lowest_of(type)),
                                         integer_text(highest_of(type))));
    default: break;
  }
  const std::string result = operation(expr->op, expr->args[0]->type, arg(0), arg(1));
  return is_rounded_product(*expr) && !is_half(type) ? fmt::format("rounded_{}({})", name_of(type), result)
                                                     : result;
}

std::string store(const LoopTree& tree, const Expr& place, const std::string& value) {
  return fmt::format("{} = {};", element(tree, *place),
                     is_half(place->type) ? fmt::format("to_{}({})", name_of(place->type), value) : value);
}

}  // namespace hone::c
