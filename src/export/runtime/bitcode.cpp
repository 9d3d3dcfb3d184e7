#include "export/library/bitcode.h"

#include <map>

// The assembler takes in each file between two labels.
#define BITCODE(name, path)                                                                                   \
  asm(".pushsection .rodata\n.balign 4\n" #name "_start: .incbin \"" path "\"\n" #name "_end:\n.popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char name##_start[], name##_end[];
#include "bitcode.inc"
#undef BITCODE

std::string_view hone::runtime_bitcode(const std::string& part) {
#define BITCODE(name, path) {#name, {name##_start, name##_end}},
  static const std::map<std::string, std::string_view> parts{
#include "bitcode.inc"  // NOLINT(readability-duplicate-include): each time, it is expanded in another way.
  };
  return parts.at(part);
}
