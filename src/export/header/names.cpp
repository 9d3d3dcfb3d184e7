#include "export/header/names.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <regex>
#include <set>

#include "hone/error.h"
#include "kernel/language/c_names.h"
#include "kernel/source.h"

namespace hone {
namespace {

/// A library that defined such a symbol would replace it for the whole program.
bool is_in_c_library(const std::string& name) {
  // The maths library depends on the C library, so this looks in both.
  static void* const maths = dlopen("libm.so.6", RTLD_LAZY);
  return dlsym(maths, name.c_str()) != nullptr;
}

bool is_reserved(const std::string& name) {
  static const std::set<std::string_view> words{
      // The keywords that C++ adds to C's.
      "and", "and_eq", "bitand", "bitor", "catch", "char16_t", "char32_t", "char8_t", "class", "co_await",
      "co_return", "co_yield", "compl", "concept", "const_cast", "consteval", "constinit", "decltype", "delete",
      "dynamic_cast", "explicit", "export", "friend", "mutable", "namespace", "new", "noexcept", "not", "not_eq",
      "operator", "or", "or_eq", "private", "protected", "public", "reinterpret_cast", "requires", "static_cast",
      "template", "this", "throw", "try", "typeid", "typename", "using", "virtual", "wchar_t", "xor", "xor_eq",
      // Macros, and what programs have without a shared library.
      "NULL", "assert", "atexit", "errno", "linux", "main", "std", "unix"};
  static const std::regex families(
      "(__|GOMP_|omp_|pthread_).*|(u?int.*|size|ptrdiff)_t|hone_(parallel|prepare|run)");
  return is_c_keyword(name) || words.contains(name) || std::regex_match(name, families) || is_in_c_library(name);
}

}  // namespace

std::string export_name(const std::string& wanted, const std::string& path) {
  if (!wanted.empty()) {
    if (wanted.size() > limits::name_length || !std::regex_match(wanted, std::regex("[A-Za-z_][A-Za-z0-9_]*"))) {
      throw InputError(
          fmt::format("--name {:.40}: a name has up to {} ASCII letters, digits and underscores, and "
                      "does not start with a digit",
                      wanted, limits::name_length));
    }
    if (is_reserved(wanted))
      throw InputError(fmt::format("--name {}: C, C++ or their libraries use that name; choose another", wanted));
    return wanted;
  }
  const std::string name = kernel_name_for(path);
  return is_reserved(name) ? "kernel_" + name : name;
}

}  // namespace hone
