#include "kernel/language/c_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "support/hash.h"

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
  const std::string stem = std::filesystem::path(path).stem().string();
  // A name in another script would come out as underscores, the same as every other such name.
  if (std::ranges::any_of(stem, [](unsigned char c) { return c >= 0x80; }) &&
      std::ranges::none_of(stem, [](unsigned char c) { return std::isalpha(c) != 0; }))
    return fmt::format("kernel_{:08x}", static_cast<std::uint32_t>(XXH3_64bits(stem.data(), stem.size())));
  std::string name;
  for (const unsigned char c : stem) {
    const bool continues_character = (c & 0xC0) == 0x80;
    if (!continues_character) name += std::isalnum(c) != 0 ? static_cast<char>(c) : '_';
  }
  const bool needs_prefix = name.empty() || std::isdigit(name[0]) != 0 || is_c_keyword(name);
  return needs_prefix ? "kernel_" + name : name;
}

}  // namespace hone
