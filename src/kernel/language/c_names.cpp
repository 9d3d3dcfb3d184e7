#include "kernel/language/c_names.h"

#include <cctype>
#include <filesystem>
#include <set>

namespace hone {

bool is_c_keyword(std::string_view name) {
  static const std::set<std::string_view> keywords{
      "alignas",       "alignof",      "asm",        "auto",          "bool",
      "break",         "case",         "char",       "const",         "constexpr",
      "continue",      "default",      "do",         "double",        "else",
      "enum",          "extern",       "false",      "float",         "for",
      "goto",          "if",           "inline",     "int",           "long",
      "nullptr",       "register",     "restrict",   "return",        "short",
      "signed",        "sizeof",       "static",     "static_assert", "struct",
      "switch",        "thread_local", "true",       "typedef",       "typeof",
      "typeof_unqual", "union",        "unsigned",   "void",          "volatile",
      "while",         "_Alignas",     "_Alignof",   "_Atomic",       "_Bool",
      "_Complex",      "_Generic",     "_Imaginary", "_Noreturn",     "_Static_assert",
      "_Thread_local"};
  return keywords.contains(name);
}

std::string kernel_name_for(const std::string& path) {
  std::string name;
  for (const unsigned char c : std::filesystem::path(path).stem().string()) {
    const bool continues_character = (c & 0xC0) == 0x80;
    if (!continues_character) name += std::isalnum(c) != 0 ? static_cast<char>(c) : '_';
  }
  const bool needs_prefix = name.empty() || std::isdigit(name[0]) != 0 || is_c_keyword(name);
  return needs_prefix ? "kernel_" + name : name;
}

}  // namespace hone
