#include "kernel/check/number.h"

#include <cstring>
#include <limits>

#include "kernel/check/element_types.h"

namespace hone {
namespace {

constexpr double unknown = std::numeric_limits<double>::infinity();

struct Format {
  double roundoff;
  double exact_integers;
  double largest;
  double tiny;
};

[[gnu::always_inline]] inline Format format_of(Type type) {
  if (type == Type::f16) return {0x1.01p-11, 0x1p11, largest_finite(type), 0x1p-24};
  if (type == Type::bf16) return {0x1.01p-8, 0x1p8, largest_finite(type), 0x1p-124};
  // The reference rounds too, as much as f64 code does.
  return type == Type::f32 ? Format{0x1.01p-24, 0x1p24, largest_finite(type), 0x1p-124}
                           : Format{0x1.01p-52, 0x1p53, 0x1.fp1023, 0x1p-1020};
}

bool is_whole(double value) {
  return std::abs(value) < 0x1p53 && static_cast<double>(static_cast<i64>(value)) == value;
}

/// Adds the error of rounding to the type, this many times.
[[gnu::always_inline]] inline Number rounded(Type type, double value, double error, double roundings) {
  const Format format = format_of(type);
  if (!(std::abs(value) + error <= format.largest)) return {value, 0, unknown};
  return {value, 0,
          roundings == 0 ? error : error + roundings * format.roundoff * (std::abs(value) + error) + format.tiny};
}

/// How far a function that is monotonic near the operands can move while they stay within their errors.
double spread(Op op, const Number& a, const Number& b, double center) {
  double most = 0;
  for (const double da : {-a.error, a.error}) {
    for (const double db : {-b.error, b.error}) {
      const double moved = std::abs(evaluate_real(op, a.real + da, b.real + db) - center);
      most = std::isnan(moved) ? unknown : std::max(most, moved);
      if (b.error == 0) break;
    }
  }
  return most;
}

/// At least one operand is surely a NaN or an infinity, and the other is known.
Number operate_beyond_finite(Op op, Type type, const Number& a, const Number& b) {
  const double value = evaluate_real(op, a.real, b.real);
  const auto may_be_zero = [&](const Number& x) { return std::abs(x.real) <= x.error + format_of(type).tiny; };
  // A product with a zero may be skipped, and `min` and `max` may drop a NaN.
  const bool is_open = op == Op::pow || op == Op::mod ||
                       ((op == Op::mul || op == Op::div) && (may_be_zero(a) || may_be_zero(b))) ||
                       ((op == Op::min || op == Op::max) && (std::isnan(a.real) || std::isnan(b.real)));
  if (is_open) return {value, 0, unknown};
  if (!std::isfinite(value)) return {value};
  return rounded(type, value, is_extremum(op) ? a.error + b.error : 0, is_transcendental(op) ? 2 : 0);
}

Number operate_real(Op op, Type type, const Number& a, const Number& b) {
  const double value = evaluate_real(op, a.real, b.real);
  const bool certain = a.error == 0 && b.error == 0;
  if (is_comparison(op)) {
    return {0, value != 0 ? 1 : 0, certain || std::abs(a.real - b.real) > a.error + b.error ? 0 : unknown};
  }
  if (a.error == unknown || b.error == unknown) return {value, 0, unknown};
  if (!std::isfinite(a.real) || !std::isfinite(b.real)) return operate_beyond_finite(op, type, a, b);
  if (op == Op::tf32)
    return rounded(type, value, certain ? 0 : a.error + 0x1.01p-10 * (std::abs(value) + a.error), 0);
  const OpClass op_class = info_of(op).op_class;
  if (op == Op::negate || op == Op::abs || op_class == OpClass::extremum)
    return {value, 0, std::max(a.error, b.error)};
  const bool keeps_whole_numbers = op_class == OpClass::addition || op_class == OpClass::multiplication;
  const bool exact =
      certain &&
      (type != Type::f64 ? round_to(type, value) == value && op != Op::sqrt && op != Op::div
                         : is_whole(a.real) && is_whole(b.real) && is_whole(value) && keeps_whole_numbers);
  const double once = exact ? 0 : 1;
  if (op_class == OpClass::addition) return rounded(type, value, a.error + b.error, once);
  if (op_class == OpClass::multiplication)
    return rounded(type, value, (std::abs(a.real) + a.error) * b.error + std::abs(b.real) * a.error, once);
  // These two are not monotonic, but their slope is at most 1.
  const double moved = certain ? 0 : op == Op::sin || op == Op::cos ? a.error : spread(op, a, b, value);
  if (op == Op::floor || op == Op::round) return rounded(type, value, moved, 0);
  if (op_class == OpClass::division && std::abs(b.real) <= b.error) return {value, 0, unknown};
  if (op == Op::mod && !certain) {
    const double quotient = a.real / b.real;
    if (std::abs(quotient - std::round(quotient)) <= 2 * spread(Op::div, a, b, quotient))
      return {value, 0, unknown};
  }
  if (op == Op::pow && !certain && std::abs(a.real) <= a.error) return {value, 0, unknown};
  // A function of a half is taken in f32, and rounded once.
  const double function_roundings = is_half(type) ? 2 : 12;
  return rounded(type, value, moved, is_transcendental(op) ? function_roundings : once);
}

}  // namespace

bool Number::admits(const Number& actual, Type type) const {
  if (error == unknown) return true;
  if (!std::isfinite(real)) return std::isnan(real) ? std::isnan(actual.real) : actual.real == real;
  return is_float(type) ? std::abs(actual.real - real) <= error : actual.integer == integer;
}

Number read_number(Type type, const void* elements, i64 position) {
  return with_element_type(type, [&]<class T>(T) { return number_of(static_cast<const T*>(elements)[position]); });
}

void write_number(Type type, double real, i64 integer, char* element) {
  const auto single = static_cast<float>(real);
  if (is_half(type)) integer = half_bits(type, single);
  // Every processor that Hone runs on is little-endian.
  const void* from = &integer;
  if (type == Type::f32) from = &single;
  if (type == Type::f64) from = &real;
  std::memcpy(element, from, bytes_of(type));
}

Number operate(Op op, Type type, const Number& a, const Number& b, const Number& c) {
  // Nearly all of a check's operations are these. It is the general case below, with all that is known filled in.
  if (type == Type::f32 && (op == Op::mul || op == Op::add)) {
    const double value = op == Op::mul ? a.real * b.real : a.real + b.real;
    const double error =
        op == Op::mul ? (std::abs(a.real) + a.error) * b.error + std::abs(b.real) * a.error : a.error + b.error;
    if (std::abs(value) + error <= std::numeric_limits<float>::max())
      return rounded(Type::f32, value, error,
                     a.error == 0 && b.error == 0 && static_cast<float>(value) == value ? 0 : 1);
  }
  if (op == Op::select) {
    Number chosen = a.integer != 0 ? b : c;
    if (a.error == 0) return chosen;
    const double gap = std::abs(b.real - c.real) + b.error + c.error;
    chosen.error = is_float(type) && !std::isnan(gap) ? gap : unknown;
    return chosen;
  }
  if (is_float(type)) return operate_real(op, type, a, b);
  return {0, wrap_to(type, info_of(op).on_integers(a.integer, b.integer)), a.error + b.error};
}

std::optional<Number> operate_exactly(const Node& node, const Number& a, const Number& b) {
  const bool is_fixed = is_rounded_product(node) || node.op == Op::add || node.op == Op::sub;
  if (!is_fixed || node.type != Type::f32 || a.error != 0 || b.error != 0) return std::nullopt;
  const double value = round_to(Type::f32, evaluate_real(node.op, a.real, b.real));
  return std::isnormal(static_cast<float>(value)) ? std::optional(Number{value}) : std::nullopt;
}

Number convert(Type from, Type to, const Number& value) {
  if (!is_float(from) && !is_float(to)) return {0, wrap_to(to, value.integer), value.error};
  if (!is_float(to)) {
    const bool settled = value.error != unknown &&
                         saturate_to(to, value.real - value.error) == saturate_to(to, value.real + value.error);
    return {0, saturate_to(to, value.real), settled ? 0 : unknown};
  }
  const double real = is_float(from) ? value.real : static_cast<double>(value.integer);
  if (!std::isfinite(real)) return value;
  const bool exact =
      (is_float(from) || is_whole(real)) && (to == Type::f64 || (value.error == 0 && round_to(to, real) == real));
  return rounded(to, real, value.error, exact ? 0 : 1);
}

Reduction::Reduction(Reducer reducer, Type type)
    : reducer_(reducer), type_(type), total_{reducer == Reducer::prod ? 1.0 : 0.0}, largest_(total_.real) {}

void Reduction::add(const Number& term) {
  if (!is_float(type_) || is_extremum(reducer_)) {
    total_ = terms_ == 0 ? term : operate(combiner_of(reducer_), type_, total_, term, {});
  } else if (reducer_ == Reducer::sum && term.error == 0 && !std::isfinite(term.real)) {
    beyond_finite_ += term.real;
  } else if (reducer_ == Reducer::sum) {
    total_ = {total_.real + term.real, 0, total_.error + term.error};
    largest_ += std::abs(term.real) + term.error;
  } else {
    const double size = std::abs(term.real) + term.error;
    total_ = {total_.real * term.real, 0, total_.error * size + std::abs(total_.real) * term.error};
    largest_ *= std::isnan(size) ? unknown : std::max(size, 1.0);
    smallest_ *= size == 0 ? 1 : std::min(size, 1.0);
  }
  whole_numbers_ = whole_numbers_ && term.error == 0 && is_whole(term.real);
  ++terms_;
}

void Reduction::add_repeatedly(const Number& term, int times) {
  if (reducer_ == Reducer::prod) {
    for (int time = 0; time < times; ++time) add(term);
  } else if (reducer_ == Reducer::sum) {
    add({term.real * times, info_of(Op::mul).on_integers(term.integer, times), term.error * times});
    total_.integer = is_float(type_) ? 0 : wrap_to(type_, total_.integer);
    whole_numbers_ = whole_numbers_ && is_whole(term.real);
    terms_ += times - 1;
  } else {
    add(term);
  }
}

Number Reduction::result() const {
  if (!is_float(type_) || is_extremum(reducer_)) return total_;
  const Format format = format_of(type_);
  // Finite terms that overflow could meet an infinity with the other sign.
  if (beyond_finite_ != 0)
    return {total_.real + beyond_finite_, 0,
            std::isnan(beyond_finite_) || largest_ <= format.largest ? 0 : unknown};
  if (whole_numbers_ && largest_ <= format.exact_integers) return total_;
  if (!(largest_ <= format.largest) || smallest_ < format.tiny) return {total_.real, 0, unknown};
  const double scale = reducer_ == Reducer::sum ? largest_ : std::abs(total_.real) + total_.error;
  return {total_.real, 0, total_.error + std::expm1(terms_ * format.roundoff) * scale + terms_ * format.tiny};
}

}  // namespace hone
