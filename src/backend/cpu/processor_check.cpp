#include "backend/cpu/processor_check.h"

#include <llvm/IR/InlineAsm.h>

namespace hone::codegen {
namespace {

/// The bits that CPUID and XGETBV must report for a level of the x86-64 psABI.
struct X86Level {
  std::string_view name;
  std::uint32_t leaf1_ecx;
  std::uint32_t leaf7_ebx;
  std::uint32_t extended_ecx;
  std::uint32_t saved_state;
};

constexpr std::uint32_t bits(std::initializer_list<int> positions) {
  std::uint32_t mask = 0;
  for (const int position : positions) mask |= 1U << position;
  return mask;
}

constexpr std::uint32_t sse4 = bits({0, 9, 13, 19, 20, 23});         // SSE3, SSSE3, CX16, SSE4.1, SSE4.2, POPCNT
constexpr std::uint32_t avx = sse4 | bits({12, 22, 27, 28, 29});     // FMA, MOVBE, OSXSAVE, AVX, F16C
constexpr std::uint32_t avx2 = bits({3, 5, 8});                      // BMI1, AVX2, BMI2
constexpr std::uint32_t avx512 = avx2 | bits({16, 17, 28, 30, 31});  // F, DQ, CD, BW, VL
constexpr std::array<X86Level, 3> x86_levels{{
    {"x86-64-v2", sse4, 0, bits({0}), 0},
    {"x86-64-v3", avx, avx2, bits({0, 5}), bits({1, 2})},
    {"x86-64-v4", avx, avx512, bits({0, 5}), bits({1, 2, 5, 6, 7})},
}};

/// Where an extension is reported: on x86 by a subleaf of CPUID's leaf 7, and on Arm in Linux's auxiliary vector.
struct ExtensionBit {
  std::string_view name;
  std::uint32_t place;
  unsigned cpuid_output;
  std::uint32_t wanted;
};
constexpr std::uint32_t hardware_capabilities = 16;
constexpr std::uint32_t more_hardware_capabilities = 26;
constexpr std::array<ExtensionBit, 6> extension_bits{{
    {"avx512vnni", 0, 2, bits({11})},
    {"avxvnni", 1, 0, bits({4})},
    {"avx512bf16", 1, 0, bits({5})},
    {"dotprod", hardware_capabilities, 0, bits({20})},
    {"fullfp16", hardware_capabilities, 0, bits({9, 10})},
    {"i8mm", more_hardware_capabilities, 0, bits({13})},
}};

class CheckEmitter {
 public:
  CheckEmitter(Builder& b, const Processor& processor, const std::vector<std::string>& extensions)
      : b_(b), processor_(processor), extensions_(extensions) {}

  llvm::Function* run() {
    llvm::Function* function = b_.begin_function("processor.supported", b_.getInt1Ty(), {}, false);
    const auto* level = std::ranges::find(x86_levels, processor_.instruction_set, &X86Level::name);
    if (level != x86_levels.end()) {
      // CPUID costs tens of microseconds in a virtual machine, so a yes is remembered.
      Value* known = b_.global(b_.getInt8Ty(), "processor.checked");
      llvm::LoadInst* checked = b_.CreateLoad(b_.getInt8Ty(), known);
      checked->setAtomic(llvm::AtomicOrdering::Monotonic);
      b_.branch(b_.CreateIsNotNull(checked), [&] { b_.CreateRet(b_.getTrue()); });
      const auto require = [&](const char* instruction, std::uint32_t leaf, unsigned output, std::uint32_t wanted) {
        if (wanted != 0) give_up_unless(has_bits(instruction, leaf, output, wanted));
      };
      require("cpuid", 1, 2, level->leaf1_ecx);
      require("cpuid", 7, 1, level->leaf7_ebx);
      require("cpuid", 0x80000001, 2, level->extended_ecx);
      require("xgetbv", 0, 0, level->saved_state);
      require_extensions();
      b_.CreateStore(b_.getInt8(1), known)->setAtomic(llvm::AtomicOrdering::Monotonic);
    } else {
      require_extensions();
    }
    b_.CreateRet(b_.getTrue());
    return function;
  }

 private:
  void give_up_unless(Value* condition) {
    b_.branch(b_.CreateNot(condition), [&] { b_.CreateRet(b_.getFalse()); });
  }

  Value* has_bits(const char* instruction, std::uint32_t leaf, unsigned output, std::uint32_t wanted,
                  std::uint32_t subleaf = 0) {
    llvm::Type* word = b_.getInt32Ty();
    auto* type = llvm::FunctionType::get(llvm::StructType::get(word, word, word, word), {word, word}, false);
    Value* registers =
        b_.CreateCall(llvm::InlineAsm::get(type, instruction, "={ax},={bx},={cx},={dx},{ax},{cx}", true),
                      {b_.getInt32(leaf), b_.getInt32(subleaf)});
    return b_.CreateICmpEQ(b_.CreateAnd(b_.CreateExtractValue(registers, output), wanted), b_.getInt32(wanted));
  }

  void require_extensions() {
    for (const std::string& name : extensions_) {
      const ExtensionBit& bit = *std::ranges::find(extension_bits, name, &ExtensionBit::name);
      Value* present = nullptr;
      if (processor_.architecture() == Architecture::x86) {
        present = has_bits("cpuid", 7, bit.cpuid_output, bit.wanted, bit.place);
      } else {
        Value* reported = b_.call("getauxval", b_.getInt64Ty(), {b_.index(bit.place)});
        present = b_.CreateICmpEQ(b_.CreateAnd(reported, bit.wanted), b_.index(bit.wanted));
      }
      give_up_unless(present);
    }
  }

  Builder& b_;
  const Processor& processor_;
  const std::vector<std::string>& extensions_;
};

}  // namespace

llvm::Function* emit_processor_check(Builder& b, const Processor& processor,
                                     const std::vector<std::string>& extensions) {
  return CheckEmitter(b, processor, extensions).run();
}

}  // namespace hone::codegen
