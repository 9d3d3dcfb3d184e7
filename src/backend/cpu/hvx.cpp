#include "backend/cpu/hvx.h"

#include <llvm/Analysis/VectorUtils.h>

namespace hone::codegen::hvx {
namespace {

constexpr int line_bytes = 128;

llvm::Type* line_of(llvm::Type* element) {
  return Builder::widened(element, 8 * line_bytes / static_cast<int>(element->getScalarSizeInBits()));
}

Value* line_around(Builder& b, Value* pointer, i64 offset) {
  return b.CreateIntrinsic(llvm::Intrinsic::ptrmask, {b.getPtrTy(), b.size_type()},
                           {b.advance(pointer, offset), llvm::ConstantInt::getSigned(b.size_type(), -line_bytes)});
}

/// Shifts two lines down (`valignb`) or up (`vlalignb`) by the low bits of an address.
Value* shifted(Builder& b, const std::string& instruction, Value* high, Value* low, Value* address) {
  llvm::Type* words = line_of(b.getInt32Ty());
  return b.call(
      "llvm.hexagon.V6." + instruction + ".128B", words,
      {b.CreateBitCast(high, words), b.CreateBitCast(low, words), b.CreatePtrToInt(address, b.size_type())});
}

}  // namespace

bool is_part(i64 bytes) { return bytes > 8 && bytes % line_bytes != 0; }

Value* load_part(Builder& b, llvm::Type* element, Value* from, int count, int width) {
  const int size = static_cast<int>(element->getScalarSizeInBits()) / 8;
  llvm::SmallVector<Value*> lines;
  for (int done = 0; done < count * size; done += line_bytes) {
    const auto line = [&](i64 offset) {
      return b.CreateAlignedLoad(line_of(b.getInt32Ty()), line_around(b, from, offset), llvm::Align(line_bytes));
    };
    Value* last = line(std::min(count * size, done + line_bytes) - 1);
    lines.push_back(b.CreateBitCast(shifted(b, "valignb", last, line(done), from), line_of(element)));
  }
  return b.lanes_of(lines.size() == 1 ? lines[0] : llvm::concatenateVectors(b, lines), 0, width);
}

void store_part(Builder& b, Value* vector, Value* to, int count) {
  const int size = static_cast<int>(vector->getType()->getScalarSizeInBits()) / 8;
  llvm::Type* bytes = line_of(b.getInt8Ty());
  Value* nothing = llvm::Constant::getNullValue(bytes);
  for (int done = 0; done < count * size; done += line_bytes) {
    const int length = std::min(line_bytes, count * size - done);
    Value* line = b.CreateFreeze(b.lanes_of(vector, done / size, line_bytes / size));
    Value* rotated = b.CreateBitCast(shifted(b, "vlalignb", line, line, to), bytes);
    Value* wanted = b.CreateSExt(b.first_lanes(length, line_bytes), bytes);
    const auto store = [&](i64 offset, Value* marks) {
      b.CreateMaskedStore(rotated, line_around(b, to, offset), llvm::Align(line_bytes),
                          b.CreateIsNotNull(b.CreateBitCast(marks, bytes)));
    };
    store(done, shifted(b, "vlalignb", wanted, nothing, to));
    store(done + length - 1, shifted(b, "vlalignb", nothing, wanted, to));
  }
}

}  // namespace hone::codegen::hvx
