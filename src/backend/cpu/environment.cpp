#include "backend/cpu/environment.h"

#include "backend/common/tile.h"

namespace hone::codegen {

void Environment::with(VarId id, Value* value, const std::function<void()>& body) {
  counters_.push_back({id, value});
  body();
  counters_.pop_back();
}

void Environment::loop(VarId id, Value* begin, Value* end, double usual_trips,
                       const std::function<void(Value*)>& body) {
  llvm::BasicBlock* before = b.GetInsertBlock();
  b.repeat(
      begin, end,
      [&](Value* counter) {
        counters_.push_back({id, counter, begin, counter == begin ? nullptr : before});
        body(counter);
        for (const auto& [place, pointer] : counters_.back().pointers) {
          const Index bytes = place.second.slope_of(id).value_or(0) * bytes_of(tree.buffers[place.first].type);
          pointer->addIncoming(b.CreatePtrAdd(pointer, emit(bytes)), b.GetInsertBlock());
        }
        counters_.pop_back();
      },
      usual_trips);
}

Value* Environment::pointer(int buffer, const Index& address) {
  const auto computed = [&] {
    return b.CreateGEP(b.type_of(tree.buffers[buffer].type), buffers[buffer], emit(address));
  };
  if (counters_.empty() || !counters_.back().before ||
      address.slope_of(counters_.back().id).value_or(0) == Index(0))
    return computed();
  Counter& innermost = counters_.back();
  llvm::PHINode*& stepped = innermost.pointers[{buffer, address}];
  if (stepped) return stepped;
  const llvm::IRBuilderBase::InsertPointGuard restore(b);
  auto* counter = llvm::cast<llvm::PHINode>(std::exchange(innermost.value, innermost.begin));
  b.SetInsertPoint(innermost.before->getTerminator());
  Value* first = computed();
  innermost.value = counter;
  b.SetInsertPoint(counter);
  stepped = b.CreatePHI(b.getPtrTy(), 2);
  stepped->addIncoming(first, innermost.before);
  return stepped;
}

Value* Environment::emit_division(const Index::Term& term, int width) {
  // Unsigned division is cheaper, and rounds the right way once the dividend is made non-negative.
  const i64 lift = std::max<i64>(0, ceil_div(-term.dividend->bounds().low, term.bound));
  Value* dividend = emit(*term.dividend + lift * term.bound, width);
  llvm::Type* wide = dividend->getType()->getWithNewBitWidth(64);
  const bool narrow =
      !b.options.can.divides_64_bits && (*term.dividend + (lift + 1) * term.bound).bounds().high < INT32_MAX;
  dividend = b.CreateSExtOrTrunc(dividend, wide->getWithNewBitWidth(narrow ? 32 : 64));
  const auto constant = [&](i64 value) { return llvm::ConstantInt::getSigned(dividend->getType(), value); };
  if (term.kind == Index::Term::Kind::remainder)
    return b.CreateSExt(b.CreateURem(dividend, constant(term.bound)), wide);
  return b.CreateSExt(b.CreateSub(b.CreateUDiv(dividend, constant(term.bound)), constant(lift)), wide);
}

Value* Environment::emit_product(const Index::Term& term, int width) {
  Value* product = nullptr;
  for (const Index::Term& factor : term.dividend->terms()) {
    Value* value = emit(factor.atom(), width);
    value = b.CreateSExt(value, value->getType()->getWithNewBitWidth(64));
    product = product ? b.CreateMul(b.splat(product, Builder::width_of(value)),
                                    b.splat(value, Builder::width_of(product)))
                      : value;
  }
  return product;
}

Value* Environment::emit(const Index& index, int width) {
  Value* sum = nullptr;
  const auto add = [&](Value* value, i64 factor) {
    if (factor != 1) value = b.CreateMul(value, llvm::ConstantInt::getSigned(value->getType(), factor));
    sum = sum ? b.CreateAdd(b.splat(sum, Builder::width_of(value)), b.splat(value, Builder::width_of(sum))) : value;
  };
  // Outer counters come first, so that their part of the sum can leave the inner loops.
  const std::vector<Index::Term>& terms = index.terms();
  size_t found = 0;
  i64 lane_stride = 0;
  for (const Counter& counter : counters_) {
    const auto term =
        std::ranges::find_if(terms, [&](auto& each) { return !each.dividend && each.id == counter.id; });
    if (term == terms.end()) continue;
    add(counter.value, term->coefficient);
    ++found;
  }
  for (const Index::Term& term : terms) {
    if (term.dividend)
      add(term.kind == Index::Term::Kind::product ? emit_product(term, width) : emit_division(term, width),
          term.coefficient);
    if (term.id < 0) add(term.id == step_id ? step : sizes[position_of_size(term.id)], term.coefficient);
    if (!term.dividend && term.id == lane_id) lane_stride = term.coefficient;
    if (term.dividend || term.id == lane_id || term.id < 0) ++found;
  }
  if (found != terms.size()) throw std::logic_error("an index uses a loop that is not around it");
  if (!sum || index.constant() != 0) add(b.index(index.constant()), 1);
  if (lane_stride == 0) return sum;

  const Interval range = index.bounds();
  const bool narrow = Builder::width_of(sum) == 1 && range.low > INT32_MIN && range.high < INT32_MAX;
  llvm::IntegerType* type = narrow ? b.getInt32Ty() : b.getInt64Ty();
  llvm::SmallVector<llvm::Constant*> steps;
  for (int lane = 0; lane < width; ++lane) steps.push_back(llvm::ConstantInt::getSigned(type, lane * lane_stride));
  return b.CreateAdd(b.splat(narrow ? b.CreateTrunc(sum, type) : sum, width), llvm::ConstantVector::get(steps));
}

Value* Environment::emit(const Condition& condition, int width) {
  // With the constant on the other side, the tests of a tile share one sum.
  const bool by_lane = condition.value.uses(lane_id);
  Value* value = emit(by_lane ? condition.value : condition.value.without_constant(), width);
  Value* limit = llvm::ConstantInt::getSigned(value->getType(), by_lane ? 0 : -condition.value.constant());
  return condition.equality ? b.CreateICmpEQ(value, limit) : b.CreateICmpSGE(value, limit);
}

}  // namespace hone::codegen
