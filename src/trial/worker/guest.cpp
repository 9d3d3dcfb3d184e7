#include "trial/worker/guest.h"

#include <llvm/IR/InlineAsm.h>
#include <llvm/Object/ObjectFile.h>

#include "backend/common/version.h"
#include "backend/cpu/builder.h"
#include "export/library/linking.h"
#include "trial/worker/guest_helpers.h"

namespace hone {
namespace {

using llvm::Value;

// Both architectures have Linux's generic numbers.
enum class SystemCall : std::uint8_t { read = 63, write = 64, exit_group = 94, mmap = 222, mprotect = 226 };
constexpr i64 readable = 1;
constexpr i64 readable_and_writable = 3;
constexpr i64 private_fixed_anonymous = 0x32;

constexpr i64 first_address = 0x2000'0000;
constexpr i64 largest_page = 64 << 10;
constexpr i64 gap_bytes = 1 << 20;

class GuestEmitter {
 public:
  GuestEmitter(codegen::Builder& b, const Processor& processor)
      : b_(b), is_hexagon_(processor.architecture() == Architecture::hexagon), word_(b.size_type()) {
    for (const SystemCall call : {SystemCall::read, SystemCall::write}) transfers_[call] = transfer_function(call);
  }

  /// Does nothing for a name that it does not know, which the linker then reports.
  void define(const std::string& name) {
    const auto helper = std::ranges::find(guest_helpers(), name, &GuestHelper::name);
    if (helper != guest_helpers().end()) return forward(*helper, helper - guest_helpers().begin());
    if (name == "memset" || name.find("memcpy") != std::string::npos) return copy_function(name);
    if (name != parallel_symbol) return;
    llvm::Function* function = b_.begin_function(name, b_.getVoidTy(), {b_.getPtrTy(), b_.getPtrTy()}, true);
    auto* share = llvm::FunctionType::get(b_.getVoidTy(), {b_.getPtrTy(), b_.getInt32Ty(), b_.getInt32Ty()}, false);
    b_.CreateCall(share, function->getArg(0), {function->getArg(1), b_.getInt32(0), b_.getInt32(1)});
    b_.CreateRetVoid();
  }

  void start(const std::vector<GuestBuffer>& buffers, bool guard_ends) {
    b_.begin_function("_start", b_.getVoidTy(), {}, true);
    Value* table = b_.variable(llvm::ArrayType::get(b_.getPtrTy(), buffers.size()));
    std::vector<Value*> places;
    for (i64 next = first_address; const auto& [bytes, writable] : buffers) {
      const i64 length = round_up(bytes + 1, largest_page);
      system_call(SystemCall::mmap, {word(next), word(length), word(readable_and_writable),
                                     word(private_fixed_anonymous), word(-1), word(0)});
      Value* place = b_.CreateIntToPtr(word(guard_ends ? next + length - bytes : next), b_.getPtrTy());
      transfer(SystemCall::read, place, bytes);
      if (!writable) system_call(SystemCall::mprotect, {word(next), word(length), word(readable)});
      b_.CreateStore(place, b_.pointer_slot(table, count_of(places)));
      places.push_back(place);
      next += length + gap_bytes;
    }
    const size_t prepacked = places.size() - 2;
    b_.call(prepare_symbol, b_.getVoidTy(), {table, places[prepacked], places[prepacked + 1]});
    b_.call(run_symbol, b_.getVoidTy(), {table, places[prepacked], places[prepacked + 1], b_.getInt32(1)});
    ask({b_.getInt64(GuestRequest::finished)});
    for (size_t at = 0; at < prepacked; ++at) {
      if (buffers[at].writable) transfer(SystemCall::write, places[at], buffers[at].bytes);
    }
    system_call(SystemCall::exit_group, {word(0)});
    b_.CreateUnreachable();
  }

 private:
  Value* word(i64 value) { return llvm::ConstantInt::getSigned(word_, value); }

  Value* system_call(SystemCall call, std::vector<Value*> args) {
    std::string registers = is_hexagon_ ? "={r0},{r6}" : "={x0},{x8}";
    for (size_t at = 0; at < args.size(); ++at)
      registers += std::string(is_hexagon_ ? ",{r" : ",{x") + std::to_string(at) + "}";
    args.insert(args.begin(), word(static_cast<i64>(call)));
    auto* type = llvm::FunctionType::get(word_, std::vector<llvm::Type*>(args.size(), word_), false);
    return b_.CreateCall(
        llvm::InlineAsm::get(type, is_hexagon_ ? "trap0(#1)" : "svc #0", registers + ",~{memory}", true), args);
  }

  /// Reads or writes all of a stretch of memory, or else exits.
  llvm::Function* transfer_function(SystemCall call) {
    llvm::Function* function = b_.begin_function("transfer", b_.getVoidTy(), {b_.getPtrTy(), word_}, false);
    Value* done = b_.variable(word_);
    b_.CreateStore(word(0), done);
    auto* again = llvm::BasicBlock::Create(b_.getContext(), "", function);
    b_.CreateBr(again);
    b_.SetInsertPoint(again);
    Value* before = b_.CreateLoad(word_, done);
    b_.branch(b_.CreateICmpEQ(before, function->getArg(1)), [&] { b_.CreateRetVoid(); });
    Value* moved =
        system_call(call, {word(guest_socket), b_.CreateAdd(b_.CreatePtrToInt(function->getArg(0), word_), before),
                           b_.CreateSub(function->getArg(1), before)});
    b_.branch(b_.CreateICmpSLE(moved, word(0)), [&] { system_call(SystemCall::exit_group, {word(1)}); });
    b_.CreateStore(b_.CreateAdd(before, moved), done);
    b_.CreateBr(again);
    return function;
  }

  void transfer(SystemCall call, Value* place, i64 bytes) { b_.CreateCall(transfers_[call], {place, word(bytes)}); }

  Value* ask(const std::vector<Value*>& fields) {
    Value* request = b_.variable(llvm::ArrayType::get(b_.getInt64Ty(), 3));
    for (i64 at = 0; at < count_of(fields); ++at) b_.CreateStore(fields[at], b_.advance(request, 8 * at));
    transfer(SystemCall::write, request, sizeof(GuestRequest));
    transfer(SystemCall::read, request, sizeof(u64));
    return b_.CreateLoad(b_.getInt64Ty(), request);
  }

  void forward(const GuestHelper& helper, i64 number) {
    std::vector<llvm::Type*> types;
    for (const char letter : helper.signature) {
      types.push_back(letter == 'f'   ? b_.getFloatTy()
                      : letter == 'd' ? b_.getDoubleTy()
                                      : b_.getIntNTy(letter == 'h'   ? 16
                                                     : letter == 'i' ? 32
                                                                     : 64));
    }
    const auto bits_of = [&](llvm::Type* type) { return b_.getIntNTy(type->getScalarSizeInBits()); };
    llvm::Function* function = b_.begin_function(helper.name, types[0], llvm::ArrayRef(types).drop_front(), true);
    std::vector<Value*> fields{b_.index(number)};
    for (llvm::Argument& arg : function->args())
      fields.push_back(b_.CreateZExt(b_.CreateBitCast(&arg, bits_of(arg.getType())), b_.getInt64Ty()));
    b_.CreateRet(b_.CreateBitCast(b_.CreateTrunc(ask(fields), bits_of(types[0])), types[0]));
  }

  void copy_function(const std::string& name) {
    const bool fills = name == "memset";
    llvm::Type* source = fills ? static_cast<llvm::Type*>(b_.getInt32Ty()) : b_.getPtrTy();
    llvm::Function* function = b_.begin_function(name, b_.getPtrTy(), {b_.getPtrTy(), source, word_}, true);
    b_.branch(b_.CreateIsNotNull(function->getArg(2)), [&] {
      b_.repeat(b_.index(0), b_.CreateZExt(function->getArg(2), b_.getInt64Ty()), [&](Value* at) {
        Value* byte = fills ? b_.CreateTrunc(function->getArg(1), b_.getInt8Ty())
                            : b_.CreateLoad(b_.getInt8Ty(), b_.CreatePtrAdd(function->getArg(1), at));
        b_.CreateStore(byte, b_.CreatePtrAdd(function->getArg(0), at));
      });
    });
    b_.CreateRet(function->getArg(0));
  }

  codegen::Builder& b_;
  bool is_hexagon_;
  llvm::IntegerType* word_;
  std::map<SystemCall, llvm::Function*> transfers_;
};

std::vector<std::string> undefined_symbols(const std::string& object) {
  auto file = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, "candidate"));
  if (!file) throw std::runtime_error("cannot load the code: " + llvm::toString(file.takeError()));
  std::vector<std::string> names;
  for (const llvm::object::SymbolRef& symbol : (*file)->symbols()) {
    const bool is_undefined =
        (llvm::expectedToStdOptional(symbol.getFlags()).value_or(0) & llvm::object::SymbolRef::SF_Undefined) != 0;
    if (is_undefined) names.push_back(llvm::expectedToStdOptional(symbol.getName()).value_or("").str());
  }
  return names;
}

}  // namespace

std::string guest_program(Compiler& compiler, const Processor& processor, const std::string& object,
                          const std::vector<GuestBuffer>& buffers, bool guard_ends) {
  const std::string runtime = compiler.compile(processor, Compiler::Output::object, [&](codegen::Builder& b) {
    GuestEmitter emitter(b, processor);
    for (const std::string& name : undefined_symbols(object)) emitter.define(name);
    emitter.start(buffers, guard_ends);
  });
  return static_program({runtime, object});
}

}  // namespace hone
