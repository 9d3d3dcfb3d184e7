#include "backend/cpu/vector_math.h"

#include <llvm/IR/IntrinsicsX86.h>

#include <cmath>
#include <numbers>

#include "support/ranges.h"

// The polynomials are weighted minimax fits over the intervals named beside them.
namespace hone::codegen::f32 {
namespace {

constexpr int mantissa_bits = 23;
/// ln 2 in two parts. The first has few enough bits that its product with an exponent is exact.
constexpr double ln2_high = 355.0 / 512;
constexpr double ln2_low = std::numbers::ln2 - ln2_high;

class Math {
 public:
  Math(Builder& b, Value* x) : b_(b), real_(x->getType()), integer_(real_->getWithNewType(b.getInt32Ty())) {}

  Value* real(double value) const { return llvm::ConstantFP::get(real_, value); }
  Value* integer(i64 value) const { return llvm::ConstantInt::getSigned(integer_, value); }
  Value* bits(Value* value) const { return b_.CreateBitCast(value, integer_); }
  Value* from_bits(Value* value) const { return b_.CreateBitCast(value, real_); }
  Value* abs(Value* value) const { return b_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value); }
  Value* with_sign_of(Value* value, Value* sign) const { return b_.CreateCopySign(value, sign); }
  Value* mul_add(Value* x, Value* y, Value* z) const {
    return b_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {real_}, {x, y, z});
  }
  // These two keep a NaN, and are one instruction each.
  Value* at_most(Value* x, double limit) const {
    return b_.CreateSelect(b_.CreateFCmpOLT(real(limit), x), real(limit), x);
  }
  Value* at_least(Value* x, double limit) const {
    return b_.CreateSelect(b_.CreateFCmpOGT(real(limit), x), real(limit), x);
  }

  /// Coefficients from the constant term up.
  Value* polynomial(Value* x, std::initializer_list<double> coefficients, double scale = 1) const {
    Value* sum = nullptr;
    for (const double coefficient : llvm::reverse(coefficients)) {
      sum = sum ? mul_add(sum, x, real(coefficient * scale)) : real(coefficient * scale);
    }
    return sum;
  }

 private:
  Builder& b_;
  llvm::Type* real_;
  llvm::Type* integer_;
};

/// Two factors of e^(sign * x). The second is a power of 2.
std::pair<Value*, Value*> exp_factors(Builder& b, Value* x, double sign) {
  const Math m(b, x);
  constexpr double lowest = -87.5;
  constexpr double highest = 89;
  x = sign > 0 ? m.at_most(m.at_least(x, lowest), highest) : m.at_most(m.at_least(x, -highest), -lowest);
  // Adding 1.5 * 2^23 rounds the power of 2 to an integer n. It leaves n + 126 in the low bits, which is the biased
  // exponent of 2^(n - 1).
  constexpr double rounder = 0x1.8p23 + 126;
  Value* shifted = m.mul_add(x, m.real(sign * std::numbers::log2e), m.real(rounder));
  Value* n = b.CreateFSub(shifted, m.real(rounder));
  Value* rest = m.mul_add(n, m.real(-sign * ln2_low), m.mul_add(n, m.real(-sign * ln2_high), x));
  // 2 e^(sign * r) for |r| <= ln 2 / 2.
  Value* twice = m.polynomial(
      rest, {1, sign * 0.999999705, 0.499991461, sign * 0.166676401, 0.0418983901, sign * 0.0082902294}, 2);
  return {twice, m.from_bits(b.CreateShl(m.bits(shifted), mantissa_bits))};
}

/// 1 - 2^(x * rate), for a product from -126 to 0. It keeps its relative precision as that nears 0.
Value* one_minus_exp2(Builder& b, Value* x, Value* rate) {
  const Math m(b, x);
  // As in `exp`, this leaves the biased exponent of 2^n in the low bits.
  constexpr double rounder = 0x1.8p23 + 127;
  Value* shifted = m.mul_add(x, rate, m.real(rounder));
  Value* rest = m.mul_add(x, rate, b.CreateFSub(m.real(rounder), shifted));
  Value* scale = m.from_bits(b.CreateShl(m.bits(shifted), mantissa_bits));
  // (1 - 2^r) / r for |r| <= 1/2.
  Value* slope = m.polynomial(
      rest, {-0.693147182, -0.240226492, -0.0555036739, -0.00961831119, -0.00133873848, -0.000153820627});
  return m.mul_add(b.CreateFMul(scale, rest), slope, b.CreateFSub(m.real(1), scale));
}

constexpr int table_lanes = 16;
constexpr int erf_piece_terms = 6;
/// Its multiples are exact, and at the last one erf rounds to 1.
constexpr double erf_piece_width = 17.0 / 64;

/// The polynomial that meets erf at the Chebyshev nodes of a piece, in powers of the distance from its middle.
std::array<double, erf_piece_terms> erf_piece(int piece) {
  std::array<double, erf_piece_terms> nodes{};
  std::array<double, erf_piece_terms> terms{};
  for (int at = 0; at < erf_piece_terms; ++at) {
    nodes[at] = erf_piece_width / 2 * std::cos(std::numbers::pi * (at + 0.5) / erf_piece_terms);
    terms[at] = std::erf(piece * erf_piece_width + nodes[at]);
  }
  // Newton's divided differences, which are then multiplied out.
  for (int order = 1; order < erf_piece_terms; ++order) {
    for (int at = erf_piece_terms - 1; at >= order; --at)
      terms[at] = (terms[at] - terms[at - 1]) / (nodes[at] - nodes[at - order]);
  }
  for (int order = erf_piece_terms - 2; order >= 0; --order) {
    for (int at = order; at < erf_piece_terms - 1; ++at) terms[at] -= nodes[order] * terms[at + 1];
  }
  // Around 0 it is odd, and what rounding has left of the even terms would swamp a tiny argument.
  for (int at = 0; piece == 0 && at < erf_piece_terms; at += 2) terms[at] = 0;
  return terms;
}

/// With a short polynomial for each of 16 pieces. Each lane picks its own coefficients out of whole vectors.
Value* erf_by_pieces(Builder& b, Value* x) {
  const Math m(b, x);
  Value* size = m.at_most(m.abs(x), (table_lanes - 1) * erf_piece_width);
  // This rounds to the piece's number, and leaves that in the low bits, which are all that a lookup reads.
  constexpr double rounder = 0x1.8p23;
  Value* shifted = m.mul_add(size, m.real(1 / erf_piece_width), m.real(rounder));
  Value* rest = m.mul_add(b.CreateFSub(shifted, m.real(rounder)), m.real(-erf_piece_width), size);
  static const auto pieces = mapped(numbers_below(table_lanes), erf_piece);
  Value* sum = nullptr;
  for (int term = erf_piece_terms - 1; term >= 0; --term) {
    const auto table = mapped(pieces, [&](const auto& piece) { return static_cast<float>(piece[term]); });
    Value* coefficient = b.CreateIntrinsic(llvm::Intrinsic::x86_avx512_permvar_sf_512, {},
                                           {llvm::ConstantDataVector::get(b.getContext(), table), m.bits(shifted)});
    sum = sum ? m.mul_add(sum, rest, coefficient) : coefficient;
  }
  return m.with_sign_of(sum, x);
}

}  // namespace

Value* exp(Builder& b, Value* x) {
  const auto [twice, scale] = exp_factors(b, x, 1);
  return b.CreateFMul(twice, scale);
}

Value* one_plus_exp_of_minus(Builder& b, Value* x) {
  const Math m(b, x);
  const auto [twice, scale] = exp_factors(b, x, -1);
  return m.mul_add(twice, scale, m.real(1));
}

Value* log(Builder& b, Value* x) {
  const Math m(b, x);
  Value* subnormal = b.CreateFCmpOLT(x, m.real(0x1p-126));
  Value* bits = m.bits(b.CreateSelect(subnormal, b.CreateFMul(x, m.real(0x1p24)), x));
  // Counting exponents from sqrt(1/2) puts the mantissa in [sqrt(1/2), sqrt(2)).
  Value* power = b.CreateAShr(b.CreateSub(bits, m.bits(m.real(1 / std::numbers::sqrt2))), mantissa_bits);
  Value* f = b.CreateFSub(m.from_bits(b.CreateSub(bits, b.CreateShl(power, mantissa_bits))), m.real(1));
  Value* n = b.CreateFSub(b.CreateSIToFP(power, x->getType()), b.CreateSelect(subnormal, m.real(24), m.real(0)));
  // (log(1 + f) - f) / f^2.
  Value* curve = m.polynomial(f, {-0.499999916, 0.333339502, -0.250017552, 0.199620721, -0.165705083, 0.149179739,
                                  -0.14307521, 0.087348411});
  Value* small = m.mul_add(b.CreateFMul(f, f), curve, b.CreateFMul(n, m.real(ln2_low)));
  Value* result = m.mul_add(n, m.real(ln2_high), b.CreateFAdd(f, small));
  Value* infinity = llvm::ConstantFP::getInfinity(x->getType());
  result = b.CreateSelect(b.CreateFCmpOEQ(x, infinity), infinity, result);
  result = b.CreateSelect(b.CreateFCmpOEQ(x, m.real(0)), b.CreateFNeg(infinity), result);
  return b.CreateSelect(b.CreateFCmpOGE(x, m.real(0)), result, llvm::ConstantFP::getNaN(x->getType()));
}

Value* tanh(Builder& b, Value* x) {
  const Math m(b, x);
  // With d = 1 - e^(-2x), it is d / (2 - d). Beyond 10, that rounds to 1.
  Value* drop = one_minus_exp2(b, m.at_most(m.abs(x), 10), m.real(-2 * std::numbers::log2e));
  return m.with_sign_of(b.CreateFDiv(drop, b.CreateFSub(m.real(2), drop)), x);
}

Value* erf(Builder& b, Value* x) {
  // A narrower vector is widened, so that a result does not depend on where in a tile it falls.
  if (const int width = Builder::width_of(x); b.options.looks_up_16_lanes && width <= table_lanes)
    return b.lanes_of(erf_by_pieces(b, b.CreateFreeze(b.lanes_of(x, 0, table_lanes))), 0, width);
  const Math m(b, x);
  Value* size = m.at_most(m.abs(x), 4);
  // log2(1 - erf(x)) / x for x in [0, 4]. Beyond that, erf rounds to 1.
  Value* rate = m.polynomial(size, {-1.62790704, -0.918444753, -0.148321107, 0.027851928, -0.000267557567,
                                    -0.00182401086, 0.000555052364, -5.93355835e-05});
  return m.with_sign_of(one_minus_exp2(b, size, rate), x);
}

Value* atan(Builder& b, Value* x) {
  const Math m(b, x);
  Value* size = m.abs(x);
  // atan(x) is also pi/2 + atan(-1/x), and pi/4 + atan((x - 1)/(x + 1)). One of the three has an angle within pi/8.
  Value* is_steep = b.CreateFCmpOGT(size, m.real(std::numbers::sqrt2 + 1));
  Value* is_flat = b.CreateFCmpOLT(size, m.real(std::numbers::sqrt2 - 1));
  const auto choose = [&](Value* flat, Value* middle, Value* steep) {
    return b.CreateSelect(is_flat, flat, b.CreateSelect(is_steep, steep, middle));
  };
  Value* above = choose(size, b.CreateFSub(size, m.real(1)), m.real(-1));
  Value* rest = b.CreateFDiv(above, choose(m.real(1), b.CreateFAdd(size, m.real(1)), size));
  Value* square = b.CreateFMul(rest, rest);
  // (atan(r) / r - 1) / r^2, by its Taylor series.
  Value* curve = m.polynomial(square, {-1. / 3, 1. / 5, -1. / 7, 1. / 9, -1. / 11, 1. / 13, -1. / 15, 1. / 17});
  Value* angle = m.mul_add(b.CreateFMul(rest, square), curve, rest);
  return m.with_sign_of(
      b.CreateFAdd(choose(m.real(0), m.real(std::numbers::pi / 4), m.real(std::numbers::pi / 2)), angle), x);
}

Value* sine(Builder& b, Value* x, double phase) {
  // Whole half turns are taken off in f64, with pi in two parts. The first part's product with their count is
  // exact.
  Value* angle = b.CreateFPExt(x, x->getType()->getWithNewType(b.getDoubleTy()));
  const Math wide(b, angle);
  // Adding 1.5 * 2^52 rounds to an integer, and leaves it in the low bits.
  Value* rounder = wide.real(0x1.8p52);
  Value* shifted = b.CreateFAdd(wide.mul_add(angle, wide.real(std::numbers::inv_pi), wide.real(phase)), rounder);
  Value* turns = b.CreateFSub(b.CreateFSub(shifted, rounder), wide.real(phase));
  for (const double part : {0x1.921fb544p1, 0x1.0b4611a626331p-33})
    angle = wide.mul_add(turns, wide.real(-part), angle);
  const Math m(b, x);
  Value* rest = b.CreateFPTrunc(angle, x->getType());
  // sin(r) / r for |r| <= pi / 2, by its Taylor series in r^2.
  Value* ratio = m.polynomial(b.CreateFMul(rest, rest),
                              {1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800, 1. / 6227020800});
  Value* bits = m.bits(b.CreateFMul(rest, ratio));
  // An odd count of half turns flips the sign.
  Value* count = b.CreateTrunc(b.CreateBitCast(shifted, bits->getType()->getWithNewBitWidth(64)), bits->getType());
  return m.from_bits(b.CreateXor(bits, b.CreateShl(count, 31)));
}

}  // namespace hone::codegen::f32
