#include "backend/cpu/operations.h"

#include "backend/cpu/vector_math.h"
#include "kernel/ir/rounding.h"

namespace hone::codegen {
namespace {

namespace Intrinsic = llvm::Intrinsic;

Value* libm_by_lane(Builder& b, const std::string& name, Value* x) {
  const int width = Builder::width_of(x);
  if (width == 1) return b.call(name, x->getType(), {x});
  Value* result = llvm::PoisonValue::get(x->getType());
  for (int lane = 0; lane < width; ++lane) {
    result = b.CreateInsertElement(result, libm_by_lane(b, name, b.CreateExtractElement(x, lane)), lane);
  }
  return result;
}

/// `sin` or `cos` in f32. A vector goes to libm only if one of its angles is too large for the vector code.
Value* sine_of_any_angle(Builder& b, Op op, Value* x) {
  // Lanes beyond a tail may be poison, and branching on poison is undefined.
  x = b.CreateFreeze(x);
  Value* is_large = b.CreateFCmpOGT(b.CreateUnaryIntrinsic(Intrinsic::fabs, x),
                                    llvm::ConstantFP::get(x->getType(), f32::largest_angle));
  Value* result = b.variable(x->getType());
  b.branch(
      Builder::width_of(x) > 1 ? b.CreateOrReduce(is_large) : is_large,
      [&] { b.CreateStore(libm_by_lane(b, std::string(name_of(op)) + "f", x), result); },
      [&] { b.CreateStore(f32::sine(b, x, op == Op::cos ? 0.5 : 0), result); }, 0);
  return b.CreateLoad(x->getType(), result);
}

Value* fusable(Value* value) {
  if (auto* instruction = llvm::dyn_cast<llvm::Instruction>(value)) instruction->setHasAllowContract(true);
  return value;
}

/// Its division is the only one that is marked as fusable.
Value* sigmoid(Builder& b, Type type, Value* x) {
  Value* one = llvm::ConstantFP::get(x->getType(), 1);
  Value* quotient =
      b.CreateFDiv(one, type == Type::f32 ? f32::one_plus_exp_of_minus(b, x)
                                          : b.CreateFAdd(one, libm_by_lane(b, "exp", b.CreateFNeg(x))));
  return fusable(quotient);
}

Value* with_element(Builder& b, Value* value, llvm::Type* element) {
  return b.CreateBitCast(value, value->getType()->getWithNewType(element));
}

Value* widen_half(Builder& b, Type type, Value* bits) {
  llvm::Type* single = bits->getType()->getWithNewType(b.getFloatTy());
  if (type == Type::f16) return b.CreateFPExt(with_element(b, bits, b.getHalfTy()), single);
  return b.CreateBitCast(b.CreateShl(b.CreateZExt(bits, bits->getType()->getWithNewBitWidth(32)), 16), single);
}

Value* narrow_to_half(Builder& b, Type type, Value* single) {
  if (type == Type::f16)
    return with_element(b, b.CreateFPTrunc(single, single->getType()->getWithNewType(b.getHalfTy())),
                        b.getInt16Ty());
  Value* bits = with_element(b, single, b.getInt32Ty());
  Value* below_half = llvm::ConstantInt::get(bits->getType(), 0x7FFF);
  Value* nearest =
      b.CreateLShr(b.CreateAdd(b.CreateAdd(bits, below_half), b.CreateAnd(b.CreateLShr(bits, 16), 1)), 16);
  return b.CreateTrunc(b.CreateSelect(b.CreateFCmpUNO(single, single), below_half, nearest),
                       bits->getType()->getWithNewBitWidth(16));
}

Value* nearest_tf32(Builder& b, Value* single) {
  Value* bits = with_element(b, single, b.getInt32Ty());
  Value* nearest = b.CreateAnd(b.CreateAdd(bits, llvm::ConstantInt::get(bits->getType(), 0x1000)), ~0x1FFFU);
  return b.CreateSelect(b.CreateFCmpUNO(single, single), single, with_element(b, nearest, b.getFloatTy()));
}

/// From 2^23 on, floats are whole numbers.
Value* rounded_by_adding(Builder& b, Value* x) {
  Value* first_whole = llvm::ConstantFP::get(x->getType(), 0x1p23);
  Value* size = b.CreateUnaryIntrinsic(Intrinsic::fabs, x);
  Value* nearest = b.CreateCopySign(b.CreateFSub(b.CreateFAdd(size, first_whole), first_whole), x);
  return b.CreateSelect(b.CreateFCmpOLT(size, first_whole), nearest, x);
}

/// The processors' own instruction gives its second operand if either is a NaN. So against a constant, as in a
/// ReLU, keeping a NaN costs nothing. Otherwise `y` is tested, since `x` is the running value of a reduction.
Value* extremum_keeping_nan(Builder& b, Op op, Value* x, Value* y) {
  if (llvm::isa<llvm::Constant>(x)) std::swap(x, y);
  Value* chosen = b.CreateSelect(op == Op::minimum ? b.CreateFCmpOLT(y, x) : b.CreateFCmpOGT(y, x), y, x);
  return b.CreateSelect(b.CreateFCmpUNO(y, y), y, chosen);
}

/// The processor's division traps on 0, and on the lowest value over -1. Neither reaches it.
Value* divide_integers(Builder& b, Op op, Type type, Value* x, Value* y) {
  const auto constant = [&](i64 value) { return llvm::ConstantInt::getSigned(x->getType(), value); };
  const bool is_signed = is_signed_integer(type);
  // Lanes beyond a tail may be poison, and dividing by poison is undefined.
  if (!llvm::isa<llvm::Constant>(y)) y = b.CreateFreeze(y);
  Value* by_zero = b.CreateICmpEQ(y, constant(0));
  Value* by_minus_one = b.CreateICmpEQ(y, constant(is_signed ? -1 : 0));
  Value* divisor = b.CreateSelect(b.CreateOr(by_zero, by_minus_one), constant(1), y);
  Value* quotient = is_signed ? b.CreateSDiv(x, divisor) : b.CreateUDiv(x, divisor);
  Value* rest = b.CreateSub(x, b.CreateMul(quotient, divisor));
  if (is_signed) {
    Value* rounded_up =
        b.CreateAnd(b.CreateICmpNE(rest, constant(0)), b.CreateICmpSLT(b.CreateXor(rest, divisor), constant(0)));
    quotient =
        b.CreateSelect(by_minus_one, b.CreateNeg(x), b.CreateAdd(quotient, b.CreateSExt(rounded_up, x->getType())));
    rest = b.CreateSelect(rounded_up, b.CreateAdd(rest, divisor), rest);
  }
  return op == Op::mod ? rest : b.CreateSelect(by_zero, constant(0), quotient);
}

Value* real_remainder(Builder& b, Value* x, Value* y) {
  Value* zero = llvm::ConstantFP::get(x->getType(), 0);
  Value* rest = b.CreateFRem(x, y);
  Value* signs_differ = b.CreateXor(b.CreateFCmpOLT(rest, zero), b.CreateFCmpOLT(y, zero));
  return b.CreateSelect(b.CreateAnd(b.CreateFCmpONE(rest, zero), signs_differ), b.CreateFAdd(rest, y), rest);
}

/// LLVM's shifts give poison for a count that is not below the width.
Value* shift_bits(Builder& b, Op op, Type type, Value* x, Value* count) {
  Value* most = llvm::ConstantInt::get(x->getType(), 8 * bytes_of(type) - 1);
  Value* fits = b.CreateICmpULE(count, most);
  if (op == Op::shift_right && is_signed_integer(type)) return b.CreateAShr(x, b.CreateSelect(fits, count, most));
  return b.CreateSelect(fits, op == Op::shift_left ? b.CreateShl(x, count) : b.CreateLShr(x, count),
                        llvm::Constant::getNullValue(x->getType()));
}

/// The instructions for each operation. `z` is the last operand of a `select`.
Value* instructions_for(Builder& b, Op op, Type type, Value* x, Value* y, Value* z = nullptr) {
  const bool real = is_float(type);
  const bool single = type == Type::f32;
  const bool is_signed = is_signed_integer(type);
  switch (op) {
    case Op::none: break;
    case Op::select: return b.CreateSelect(x, y, z);
    case Op::negate: return real ? b.CreateFNeg(x) : b.CreateNeg(x);
    case Op::add: return real ? fusable(b.CreateFAdd(x, y)) : b.CreateAdd(x, y);
    case Op::sub: return real ? fusable(b.CreateFSub(x, y)) : b.CreateSub(x, y);
    case Op::mul: return real ? fusable(b.CreateFMul(x, y)) : b.CreateMul(x, y);
    case Op::div: return real ? b.CreateFDiv(x, y) : divide_integers(b, op, type, x, y);
    case Op::mod: return real ? real_remainder(b, x, y) : divide_integers(b, op, type, x, y);
    case Op::min:
      if (real) return b.CreateSelect(b.CreateFCmpOLT(x, y), x, y);
      return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smin : Intrinsic::umin, x, y);
    case Op::max:
      if (real) return b.CreateSelect(b.CreateFCmpOGT(x, y), x, y);
      return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smax : Intrinsic::umax, x, y);
    case Op::minimum:
    case Op::maximum: return extremum_keeping_nan(b, op, x, y);
    case Op::less: return real ? b.CreateFCmpOLT(x, y) : is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case Op::less_equal:
      return real ? b.CreateFCmpOLE(x, y) : is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    case Op::equal: return real ? b.CreateFCmpOEQ(x, y) : b.CreateICmpEQ(x, y);
    case Op::not_equal: return real ? b.CreateFCmpUNE(x, y) : b.CreateICmpNE(x, y);
    case Op::logical_not: return b.CreateNot(x);
    case Op::logical_and:
    case Op::bit_and: return b.CreateAnd(x, y);
    case Op::logical_or:
    case Op::bit_or: return b.CreateOr(x, y);
    case Op::bit_xor: return b.CreateXor(x, y);
    case Op::shift_left:
    case Op::shift_right: return shift_bits(b, op, type, x, y);
    case Op::abs:
      if (real) return b.CreateUnaryIntrinsic(Intrinsic::fabs, x);
      return is_signed ? b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse()) : x;
    case Op::floor: return b.CreateUnaryIntrinsic(Intrinsic::floor, x);
    case Op::round:
      return single && !b.options.can.rounds_floats ? rounded_by_adding(b, x)
                                                    : b.CreateUnaryIntrinsic(Intrinsic::rint, x);
    case Op::sqrt: return b.CreateUnaryIntrinsic(Intrinsic::sqrt, x);
    case Op::exp: return single ? f32::exp(b, x) : libm_by_lane(b, "exp", x);
    case Op::log: return single ? f32::log(b, x) : libm_by_lane(b, "log", x);
    case Op::tanh: return single ? f32::tanh(b, x) : libm_by_lane(b, "tanh", x);
    case Op::erf: return single ? f32::erf(b, x) : libm_by_lane(b, "erf", x);
    case Op::atan: return single ? f32::atan(b, x) : libm_by_lane(b, "atan", x);
    case Op::sin:
    case Op::cos: return single ? sine_of_any_angle(b, op, x) : libm_by_lane(b, std::string(name_of(op)), x);
    case Op::sigmoid: return sigmoid(b, type, x);
    case Op::pow: return b.CreateBinaryIntrinsic(Intrinsic::pow, x, y);
    case Op::tf32: return nearest_tf32(b, x);
  }
  throw std::logic_error("not an operation");
}

}  // namespace

Value* emit_operation(Builder& b, Op op, Type operands, llvm::SmallVector<Value*, 3> args) {
  int width = 1;
  for (const Value* arg : args) width = std::max(width, Builder::width_of(arg));
  for (Value*& arg : args) arg = b.splat(arg, width);
  if (op == Op::select) return instructions_for(b, op, operands, args[0], args[1], args[2]);
  const bool is_basic = op == Op::add || op == Op::sub || op == Op::mul || op == Op::div;
  if (operands == Type::f16 && b.options.half_arithmetic && is_basic) {
    for (Value*& arg : args) arg = with_element(b, arg, b.getHalfTy());
    return with_element(b, instructions_for(b, op, operands, args[0], args[1]), b.getInt16Ty());
  }
  if (is_half(operands)) {
    for (Value*& arg : args) arg = widen_half(b, operands, arg);
    Value* result = instructions_for(b, op, Type::f32, args.front(), args.back());
    return is_comparison(op) ? result : narrow_to_half(b, operands, result);
  }
  return instructions_for(b, op, operands, args.front(), args.back());
}

Value* emit_rounded_product(Builder& b, Type type, Value* x, Value* y) {
  Value* product = emit_operation(b, Op::mul, type, {x, y});
  // A half comes as its bits.
  Value* real =
      llvm::isa<llvm::BitCastInst>(product) ? llvm::cast<llvm::BitCastInst>(product)->getOperand(0) : product;
  if (auto* instruction = llvm::dyn_cast<llvm::BinaryOperator>(real)) instruction->setHasAllowContract(false);
  return product;
}

Value* emit_product_with_sigmoid(Builder& b, Value* x, Value* y) {
  for (const auto& [factor, other] : {std::pair(x, y), std::pair(y, x)}) {
    const auto* division = llvm::dyn_cast<llvm::BinaryOperator>(factor);
    if (division && division->getOpcode() == llvm::Instruction::FDiv && division->hasAllowContract() &&
        other->getType() == factor->getType())
      return b.CreateFDiv(other, division->getOperand(1));
  }
  return nullptr;
}

Value* emit_cast(Builder& b, Type from, Type to, Value* value) {
  if (is_half(from)) return emit_cast(b, Type::f32, to, widen_half(b, from, value));
  if (is_half(to)) return narrow_to_half(b, to, emit_cast(b, from, Type::f32, value));
  llvm::Type* result = value->getType()->getWithNewType(b.type_of(to));
  if (!is_float(from)) {
    if (!is_float(to)) return b.CreateIntCast(value, result, is_signed_integer(from));
    return is_signed_integer(from) ? b.CreateSIToFP(value, result) : b.CreateUIToFP(value, result);
  }
  if (is_float(to)) return b.CreateFPCast(value, result);
  // LLVM's own saturating conversion goes lane by lane on x86.
  const auto real = [&](double number) { return llvm::ConstantFP::get(value->getType(), number); };
  if (bytes_of(to) < 4) {
    // The limits are exact as floats, so it takes only a maximum and a minimum. A NaN becomes the lower one.
    Value* low = real(static_cast<double>(lowest_of(to)));
    Value* high = real(static_cast<double>(highest_of(to)));
    if (is_signed_integer(to)) value = b.CreateSelect(b.CreateFCmpUNO(value, value), real(0), value);
    value = b.CreateSelect(b.CreateFCmpOGT(value, low), value, low);
    value = b.CreateSelect(b.CreateFCmpOLT(value, high), value, high);
    return b.CreateTrunc(b.CreateFPToSI(value, result->getWithNewBitWidth(32)), result);
  }
  Value* too_low = b.CreateFCmpOLE(value, real(static_cast<double>(lowest_of(to))));
  Value* too_high = b.CreateFCmpOGE(value, real(static_cast<double>(highest_of(to))));
  Value* safe = b.CreateSelect(b.CreateOr({too_low, too_high, b.CreateFCmpUNO(value, value)}), real(0), value);
  Value* whole = is_signed_integer(to) ? b.CreateFPToSI(safe, result) : b.CreateFPToUI(safe, result);
  whole = b.CreateSelect(too_low, llvm::ConstantInt::getSigned(result, lowest_of(to)), whole);
  return b.CreateSelect(too_high, llvm::ConstantInt::get(result, highest_of(to)), whole);
}

Value* emit_constant(Builder& b, const Node& constant) {
  llvm::Type* type = b.type_of(constant.type);
  if (is_half(constant.type)) return b.getInt16(half_bits(constant.type, constant.real));
  if (is_float(constant.type)) return llvm::ConstantFP::get(type, constant.real);
  return llvm::ConstantInt::get(type, static_cast<u64>(constant.integer), is_signed_integer(constant.type));
}

}  // namespace hone::codegen
