#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <functional>

#include "kernel/ir/type.h"
#include "target/target.h"

namespace hone::codegen {

using llvm::Value;

/// LLVM's builder, with structured control flow and values that may be scalars or vectors.
class Builder : public llvm::IRBuilder<> {
 public:
  explicit Builder(llvm::Module& module) : IRBuilder(module.getContext()), module_(module) {}

  llvm::Module& module() { return module_; }
  llvm::Type* type_of(Type type);
  /// A width of 1 is a scalar.
  static llvm::Type* widened(llvm::Type* element, int width);
  static int width_of(const Value* value);
  Value* splat(Value* value, int width);
  /// Lanes [first, first + width) of a vector. Lanes that it lacks are poison.
  Value* lanes_of(Value* vector, int first, int width);
  /// Shuffles within so many bytes of a vector are one quick instruction, on x86 and on Arm.
  static constexpr int block_bytes = 16;
  /// Alternates groups of `group` lanes from the low or high halves of each `block` lanes of two vectors.
  Value* zip(Value* x, Value* y, int group, int block, bool high);
  /// True in the first `count` lanes.
  Value* first_lanes(int count, int width);
  Value* first_lanes(Value* count, int width);

  Value* index(i64 value) { return getInt64(static_cast<u64>(value)); }
  Value* advance(Value* pointer, i64 bytes) { return CreatePtrAdd(pointer, index(bytes)); }
  llvm::IntegerType* size_type() { return getIntPtrTy(module_.getDataLayout()); }
  Value* size(i64 bytes) { return llvm::ConstantInt::get(size_type(), bytes); }
  /// An element of an array of pointers.
  Value* pointer_slot(Value* array, i64 position) {
    return advance(array, position * size_type()->getBitWidth() / 8);
  }
  Value* smaller(Value* a, Value* b) { return CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b); }
  Value* larger(Value* a, Value* b) { return CreateBinaryIntrinsic(llvm::Intrinsic::smax, a, b); }
  Value* call(const std::string& name, llvm::Type* result, llvm::ArrayRef<Value*> args);

  /// Adds a function, and moves to its start.
  llvm::Function* begin_function(const std::string& name, llvm::Type* result,
                                 llvm::ArrayRef<llvm::Type*> parameters, bool exported);
  llvm::AllocaInst* variable(llvm::Type* type);
  void branch(Value* condition, const std::function<void()>& then, const std::function<void()>& otherwise = {},
              double likelihood = 0.5);
  /// Runs the body for the one of 1 to `count` that `value` is.
  void choose(Value* value, i64 count, const std::function<void(i64)>& body);
  /// Runs the body for each value in [begin, end), and at least once.
  void repeat(Value* begin, Value* end, const std::function<void(Value*)>& body, double usual_trips = 2);

  struct Options {
    bool half_arithmetic = false;    ///< The processor can compute in f16.
    bool looks_up_16_lanes = false;  ///< One instruction picks 16 floats out of 16, as AVX-512's does.
    Capabilities can;
    bool notes_frequencies = false;  ///< Gives branches their probabilities, for an estimate of the speed.
  };
  Options options;

 private:
  llvm::MDNode* weights(double likelihood);

  llvm::Module& module_;
};

}  // namespace hone::codegen
