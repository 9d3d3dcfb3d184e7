#include "backend/cpu/builder.h"

#include <llvm/IR/MDBuilder.h>

namespace hone::codegen {

llvm::Type* Builder::type_of(Type type) {
  // Halves are carried as their bits, and widened for each operation.
  if (is_float(type) && !is_half(type)) return type == Type::f32 ? getFloatTy() : getDoubleTy();
  return type == Type::boolean ? getInt1Ty() : getIntNTy(8 * bytes_of(type));
}

llvm::Type* Builder::widened(llvm::Type* element, int width) {
  return width == 1 ? element : llvm::FixedVectorType::get(element, width);
}

int Builder::width_of(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector ? static_cast<int>(vector->getNumElements()) : 1;
}

Value* Builder::splat(Value* value, int width) {
  return width == 1 || width_of(value) > 1 ? value : CreateVectorSplat(width, value);
}

Value* Builder::lanes_of(Value* vector, int first, int width) {
  if (first == 0 && width == width_of(vector)) return vector;
  if (width_of(vector) == 1) return splat(vector, width);
  if (width == 1) return CreateExtractElement(vector, first);
  llvm::SmallVector<int> picks;
  for (int lane = first; lane < first + width; ++lane) picks.push_back(lane < width_of(vector) ? lane : -1);
  return CreateShuffleVector(vector, picks);
}

Value* Builder::zip(Value* x, Value* y, int group, int block, bool high) {
  const int width = width_of(x);
  llvm::SmallVector<int> picks;
  for (int lane = 0; lane < width; ++lane) {
    const int within = lane % block;
    const int source = lane - within + (high ? block / 2 : 0) + within / (2 * group) * group + within % group;
    picks.push_back(within / group % 2 == 0 ? source : source + width);
  }
  Value* mixed = CreateShuffleVector(x, y, picks);
  // The fence emits nothing. Without it, LLVM spends most of a build trying to merge these shuffles.
  return mixed->getType()->isFPOrFPVectorTy() ? CreateArithmeticFence(mixed, mixed->getType()) : mixed;
}

Value* Builder::first_lanes(int count, int width) {
  llvm::SmallVector<llvm::Constant*> bits;
  for (int lane = 0; lane < width; ++lane) bits.push_back(getInt1(lane < count));
  return llvm::ConstantVector::get(bits);
}

Value* Builder::first_lanes(Value* count, int width) {
  llvm::SmallVector<llvm::Constant*> numbers;
  for (int lane = 0; lane < width; ++lane) numbers.push_back(getInt32(lane));
  return CreateICmpSLT(llvm::ConstantVector::get(numbers), splat(CreateTrunc(count, getInt32Ty()), width));
}

Value* Builder::call(const std::string& name, llvm::Type* result, llvm::ArrayRef<Value*> args) {
  llvm::SmallVector<llvm::Type*> parameters;
  for (const Value* arg : args) parameters.push_back(arg->getType());
  return CreateCall(module_.getOrInsertFunction(name, llvm::FunctionType::get(result, parameters, false)), args);
}

llvm::Function* Builder::begin_function(const std::string& name, llvm::Type* result,
                                        llvm::ArrayRef<llvm::Type*> parameters, bool exported) {
  const auto linkage = exported ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage;
  auto* function =
      llvm::Function::Create(llvm::FunctionType::get(result, parameters, false), linkage, name, module_);
  function->setDoesNotThrow();
  SetInsertPoint(llvm::BasicBlock::Create(getContext(), "", function));
  return function;
}

llvm::AllocaInst* Builder::variable(llvm::Type* type) {
  llvm::BasicBlock& entry = GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

llvm::MDNode* Builder::weights(double likelihood) {
  constexpr double whole = 1 << 30;
  if (!options.notes_frequencies) return nullptr;
  const auto taken = static_cast<std::uint32_t>(std::clamp(likelihood * whole, 1.0, whole - 1));
  return llvm::MDBuilder(getContext()).createBranchWeights(taken, static_cast<std::uint32_t>(whole) - taken);
}

void Builder::branch(Value* condition, const std::function<void()>& then, const std::function<void()>& otherwise,
                     double likelihood) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition)) {
    if (const auto& taken = known->isOne() ? then : otherwise) taken();
    return;
  }
  llvm::Function* function = GetInsertBlock()->getParent();
  auto* join = llvm::BasicBlock::Create(getContext());
  auto* first = llvm::BasicBlock::Create(getContext());
  auto* second = otherwise ? llvm::BasicBlock::Create(getContext()) : join;
  CreateCondBr(condition, first, second, weights(likelihood));
  const auto fill = [&](llvm::BasicBlock* block, const std::function<void()>& body) {
    block->insertInto(function);
    SetInsertPoint(block);
    body();
    if (!GetInsertBlock()->getTerminator()) CreateBr(join);
  };
  fill(first, then);
  if (otherwise) fill(second, otherwise);
  join->insertInto(function);
  SetInsertPoint(join);
}

void Builder::choose(Value* value, i64 count, const std::function<void(i64)>& body) {
  const std::function<void(i64, i64)> among = [&](i64 first, i64 last) {
    if (first == last) return body(first);
    const i64 middle = (first + last) / 2;
    branch(CreateICmpSLE(value, index(middle)), [&] { among(first, middle); }, [&] { among(middle + 1, last); });
  };
  among(1, count);
}

void Builder::repeat(Value* begin, Value* end, const std::function<void(Value*)>& body, double usual_trips) {
  if (begin == index(0) && end == index(1)) return body(begin);
  llvm::BasicBlock* before = GetInsertBlock();
  auto* head = llvm::BasicBlock::Create(getContext(), "", before->getParent());
  CreateBr(head);
  SetInsertPoint(head);
  llvm::PHINode* counter = CreatePHI(getInt64Ty(), 2);
  counter->addIncoming(begin, before);
  body(counter);
  Value* next = CreateAdd(counter, index(1), "", true, true);
  counter->addIncoming(next, GetInsertBlock());
  auto* after = llvm::BasicBlock::Create(getContext(), "", before->getParent());
  CreateCondBr(CreateICmpNE(next, end), head, after, weights(1 - 1 / usual_trips));
  SetInsertPoint(after);
}

}  // namespace hone::codegen
