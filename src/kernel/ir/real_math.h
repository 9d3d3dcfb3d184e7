#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "kernel/ir/expr.h"
#include "kernel/ir/rounding.h"

namespace hone {

/// What a unary or binary operation means on real numbers. A comparison gives 0 or 1.
inline double evaluate_real(Op op, double a, double b = 0) {
  switch (op) {
    case Op::negate: return -a;
    case Op::abs: return std::abs(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::log: return std::log(a);
    case Op::tanh: return std::tanh(a);
    case Op::erf: return std::erf(a);
    case Op::sigmoid: return 1 / (1 + std::exp(-a));
    case Op::floor: return std::floor(a);
    case Op::round: return std::nearbyint(a);
    case Op::tf32: return round_to_tf32(static_cast<float>(a));
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::mod: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::minimum: return std::isnan(b) ? b : std::min(a, b);
    case Op::maximum: return std::isnan(b) ? b : std::max(a, b);
    case Op::pow: return std::pow(a, b);
    case Op::less: return a < b ? 1 : 0;
    case Op::less_equal: return a <= b ? 1 : 0;
    case Op::equal: return a == b ? 1 : 0;
    case Op::not_equal: return a != b ? 1 : 0;
    default: throw std::logic_error("not an operation on real numbers");
  }
}

}  // namespace hone
