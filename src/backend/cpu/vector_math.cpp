#include "backend/cpu/vector_math.h"

#include <numbers>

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

}  // namespace

Value* exp(Builder& b, Value* x) {
  const Math m(b, x);
  x = m.at_most(m.at_least(x, -87.5), 89);
  // Adding 1.5 * 2^23 rounds x / ln 2 to an integer n. It leaves n + 126 in the low bits, which is the biased
  // exponent of 2^(n - 1).
  constexpr double rounder = 0x1.8p23 + 126;
  Value* shifted = m.mul_add(x, m.real(std::numbers::log2e), m.real(rounder));
  Value* n = b.CreateFSub(shifted, m.real(rounder));
  Value* rest = m.mul_add(n, m.real(-ln2_low), m.mul_add(n, m.real(-ln2_high), x));
  // 2 e^r for |r| <= ln 2 / 2.
  Value* twice = m.polynomial(rest, {1, 0.999999705, 0.499991461, 0.166676401, 0.0418983901, 0.0082902294}, 2);
  return b.CreateFMul(twice, m.from_bits(b.CreateShl(m.bits(shifted), mantissa_bits)));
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
  Value* size = m.abs(x);
  Value* square = b.CreateFMul(x, x);
  // (tanh(x) / x - 1) / x^2 for |x| <= 0.625.
  Value* curve = m.polynomial(square, {-0.333332839, 0.133314913, -0.0537434981, 0.0206505872, -0.00571704495});
  Value* near_zero = m.mul_add(b.CreateFMul(size, square), curve, size);
  Value* growth = exp(b, b.CreateFMul(m.at_most(size, 10), m.real(2)));
  Value* far = b.CreateFSub(m.real(1), b.CreateFDiv(m.real(2), b.CreateFAdd(growth, m.real(1))));
  return m.with_sign_of(b.CreateSelect(b.CreateFCmpOLT(size, m.real(0.625)), near_zero, far), x);
}

Value* erf(Builder& b, Value* x) {
  const Math m(b, x);
  Value* size = m.abs(x);
  // erf(x) / x for |x| <= 1, in powers of x^2.
  Value* slope = m.polynomial(b.CreateFMul(x, x), {1.12837917, -0.376126271, 0.112836002, -0.0268544447,
                                                   0.00518953546, -0.000802084232, 7.889123e-05});
  // log(1 - erf(x)) for x in [1, 4]. Beyond that, erf rounds to 1.
  Value* decay = m.polynomial(m.at_most(size, 4), {-0.000353719309, -1.12704004, -0.638225676, -0.10303737,
                                                   0.0218053189, -0.00293960745, 0.000185574025});
  Value* far = b.CreateFSub(m.real(1), exp(b, decay));
  return m.with_sign_of(b.CreateSelect(b.CreateFCmpOLT(size, m.real(1)), b.CreateFMul(size, slope), far), x);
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
