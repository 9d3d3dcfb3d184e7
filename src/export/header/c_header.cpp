#include "export/header/c_header.h"
#include "kernel/ir/print.h"
#include "support/ranges.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace hone {
namespace {

constexpr size_t identity_digits = 16;

/// A model's tensors may be called anything, and nothing in a name must end the comment.
std::string comment_text(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.' && letter != ':'; }, '_');
  return name;
}

/// Names stand in comments, since a tensor may be called `int`, `I` or `EOF`.
std::string parameters(const Kernel& kernel, const Target& target, const std::function<bool(Role)>& wanted,
                       std::string first = "") {
  std::vector<std::string> lines;
  if (!first.empty()) lines.push_back(std::move(first));
  for (const auto& [name, range] : kernel.sizes) {
    if (wanted(Role::output))
      lines.push_back(fmt::format("int64_t /* {}, from {} to {} */", name, range.low, range.high));
  }
  for (const int id : kernel.arguments()) {
    const Tensor& tensor = kernel.tensors[id];
    if (!wanted(tensor.role)) continue;
    lines.push_back(fmt::format("{}{}* /* {}[{}]{} */", tensor.role == Role::output ? "" : "const ",
                                info_of(tensor.type).c_name, comment_text(tensor.name),
                                to_text(tensor.lengths(), kernel.sizes),
                                kernel.initial_contents_of(id) >= 0 ? ", updated in place" : ""));
  }
  if (target.is_gpu()) lines.emplace_back("void* /* a cudaStream_t or CUstream */");
  return fmt::format("\n    {}", fmt::join(lines, ",\n    "));
}

std::string string_literal(const std::string& text) {
  std::string literal = "\"";
  for (const unsigned char byte : text) {
    // Two question marks could start a trigraph.
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
    literal += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return literal + "\"";
}

/// In terms of a macro's parameters. C rounds a quotient toward 0, so a dividend is first made non-negative.
std::string formula_of(const Index& length) {
  std::string sum = std::to_string(length.constant());
  for (const Index::Term& term : length.terms()) {
    std::string atom = fmt::format("(int64_t)(size{})", position_of_size(term.id));
    if (term.kind == Index::Term::Kind::product) {
      const auto factors =
          mapped(term.dividend->terms(), [](const Index::Term& each) { return formula_of(each.atom()); });
      atom = fmt::to_string(fmt::join(factors, " * "));
    } else if (term.dividend) {
      const i64 lift = std::max<i64>(0, ceil_div(-term.dividend->bounds().low, term.bound));
      const std::string dividend = formula_of(*term.dividend + lift * term.bound);
      atom = term.kind == Index::Term::Kind::quotient ? fmt::format("({} / {} - {})", dividend, term.bound, lift)
                                                      : fmt::format("({} % {})", dividend, term.bound);
    }
    if (length == term.atom()) return atom;
    sum += term.coefficient == 1 ? " + " + atom : fmt::format(" + {} * {}", term.coefficient, atom);
  }
  return length.is_constant() ? sum : "(" + sum + ")";
}

std::string constants(const Interface& interface) {
  const Kernel& ports = interface.ports;
  if (interface.context > 0)
    return fmt::format("#define {0}_CONTEXT {1}\n#define {0}_VOCABULARY {2}\n", ports.name, interface.context,
                       ports.tensors.back().elements());
  std::string text;
  std::vector<std::string> sizes;
  for (const auto& [name, range] : ports.sizes) {
    text +=
        fmt::format("#define {0}_{1}_LOW {2}\n#define {0}_{1}_HIGH {3}\n", ports.name, name, range.low, range.high);
    sizes.push_back(fmt::format("size{}", sizes.size()));
  }
  const std::string of_sizes = sizes.empty() ? "" : fmt::format("({})", fmt::join(sizes, ", "));
  if (!sizes.empty())
    text += "/* Those that end in _ELEMENTS and _SHAPE take the run-time sizes, as the functions do. */\n";
  std::set<std::string> used;
  for (const int id : ports.arguments()) {
    const Tensor& tensor = ports.tensors[id];
    std::string word = tensor.name;
    std::ranges::replace_if(word, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
    std::string prefix = ports.name + "_" + word;
    for (int number = 2; !used.insert(prefix).second; ++number)
      prefix = fmt::format("{}_{}_{}", ports.name, word, number);
    text += fmt::format("#define {0}_NAME {1}\n#define {0}_RANK {2}\n#define {0}_ELEMENTS{4} {3}\n", prefix,
                        string_literal(tensor.name), tensor.shape.size(), formula_of(elements_in(tensor.lengths())),
                        of_sizes);
    if (!tensor.shape.empty())
      text += fmt::format("#define {}_SHAPE{} {{{}}}\n", prefix, of_sizes,
                          fmt::join(mapped(tensor.lengths(), formula_of), ", "));
  }
  return text;
}

std::string usage(const std::string& name, const Target& target) {
  if (target.is_gpu()) {
    return fmt::format(
        "Link with -l{}. Pointers are the current device's, and a call only enqueues its work. It returns 4\n"
        " * for an error of the driver's that has no other code.",
        name);
  }
  return target.processor.capabilities().runs_linux
             ? fmt::format("Link with -l{}; for the static library, add -lm -pthread -ldl.", name)
             : fmt::format("Link with -l{} -lm. It runs on the calling thread, which must hold an HVX unit.", name);
}

std::string functions(const Interface& interface, const Target& target) {
  const Kernel& ports = interface.ports;
  const auto declare = [&](std::string_view result, const std::string& suffix, const std::string& taken) {
    return fmt::format("{} {}{}({}) HONE_EXACTLY(\"{}\");\n", result, ports.name, suffix, taken,
                       interface.exact_symbol(suffix));
  };
  const std::string sequence = ports.name + "_sequence";
  std::string text =
      interface.context == 0
          ? declare("int", "", parameters(ports, target, [](Role) { return true; }))
          : fmt::format(R"(
/* Some tokens, with their keys and values. All sequences share the weights, and each is for one thread at a time. */
typedef struct {0} {0};

/* An empty sequence, or NULL on failure. */
{1}/* Appends `count` tokens, and writes the logits of the one that would follow: {5}_VOCABULARY floats.
 * With no token, or with more than {5}_CONTEXT in all, it returns 6 and leaves the sequence as it was. */
{2}/* Forgets all but the first `length` tokens. It returns 6 if there are fewer. */
{3}{4})",
                        sequence, declare(sequence + "*", "_open", "void"),
                        declare("int", "_feed",
                                sequence + "* sequence, int64_t count, const int64_t* tokens, float* logits"),
                        declare("int", "_rewind", sequence + "* sequence, int64_t length"),
                        declare("void", "_close", sequence + "* sequence"), ports.name);
  if (ports.has_weights()) {
    const std::string plan = ports.name + "_plan";
    text += fmt::format(R"(
/* The fast path: pack the weights once. A plan keeps its own copy of them, and threads may share it. */
typedef struct {0} {0};

/* Returns NULL on failure. */
)",
                        plan);
    text +=
        declare(plan + "*", "_prepare", parameters(ports, target, [](Role role) { return role == Role::weight; }));
    text += declare(
        "int", "_run",
        parameters(ports, target, [](Role role) { return role != Role::weight; }, "const " + plan + "* plan"));
    text += declare("void", "_free", plan + "* plan");
  }
  if (interface.is_model) {
    text += fmt::format(R"(
/* The first call reads {0}.weights: from beside this library or program, or else from beside this header.
 * This reads it now instead, from `path` unless that is NULL. Once that has worked, it does nothing.
 * Both return 5 if the file is missing, is damaged, or belongs to another export. */
{1}#ifdef __GNUC__
extern const char {2}[];
__attribute__((weak)) const char {2}[] = __FILE__;
#endif
)",
                        ports.name, declare("int", "_load", "const char* path"), interface.exact_symbol("_header"));
  }
  if (!target.is_gpu()) {
    text += R"(
/* Sets how many threads a call uses, and returns that number. 0 restores the default, which is the number that it
 * was tuned for, or fewer if the process has fewer cores. A negative number only asks. */
)" + declare("int", "_set_threads", "int threads");
    text +=
        R"(/* With 1, calls run on the threads of the program's OpenMP, and not on the library's own. Returns whether they do. */
)" + declare("int", "_use_openmp", "int is_wanted");
  }
  text += "\n/* The processor whose code runs here, or NULL if none can. */\n" +
          declare("const char*", "_target", "void");
  return text + "/* The name and the arguments, as JSON. */\n" + declare("const char*", "_signature", "void");
}

}  // namespace

std::string c_header(const Interface& interface, const std::vector<Target>& targets) {
  std::string processors;
  for (const Target& target : targets) {
    processors += fmt::format(" *   {} ({}){}\n", target.processor.name, target.processor.instruction_set,
                              target.is_gpu() ? "" : fmt::format(", tuned for {} thread(s)", target.threads));
  }
  return fmt::format(R"(/* Generated by Hone for
{2} * {3} */
#if defined(HONE_KERNEL_{0}_H) && HONE_KERNEL_{0}_H + 0 != 0x{1}
#error "two different exports are named {0}; export one of them with --name"
#endif
#ifndef HONE_KERNEL_{0}_H
#define HONE_KERNEL_{0}_H 0x{1}

#include <stdint.h>

{4}
/* The functions link only with this very export, and never with another of the same name. To swap libraries without
 * compiling again, define HONE_ANY_EXPORT. */
#if defined(__GNUC__) && !defined(HONE_ANY_EXPORT)
#define HONE_EXACTLY(symbol) __asm__(symbol)
#else
#define HONE_EXACTLY(symbol)
#endif

#ifdef __cplusplus
extern "C" {{
#endif

/* Tensors are dense and row-major, and an output overlaps no other. Calls may come from several threads at once.
 * Returns 0 on success, 1 if this processor lacks the instructions, 2 if memory ran out, 3 for a null pointer.{6} */
{5}
#ifdef __cplusplus
}}
#endif

#undef HONE_EXACTLY
#endif
)",
                     interface.name(), interface.identity, processors, usage(interface.name(), targets[0]),
                     constants(interface), functions(interface, targets[0]),
                     interface.ports.sizes.empty()
                         ? ""
                         : "\n * Returns 6 for a size outside its range, and has then written nothing.");
}

std::string identity_in(const std::string& header, const std::string& name) {
  const std::string guard = fmt::format("#define HONE_KERNEL_{}_H 0x", name);
  const size_t at = header.find(guard);
  return at == std::string::npos ? "" : header.substr(at + guard.size(), identity_digits);
}

std::string cmake_package(const Interface& interface, const Processor& processor) {
  const bool runs_linux = processor.capabilities().runs_linux;
  std::string text = fmt::format(R"(# Generated by Hone. Use it with find_package({0} REQUIRED PATHS <this folder>).
if(TARGET {0}::{0})
  return()
endif()

add_library({0}::static STATIC IMPORTED)
set_target_properties({0}::static PROPERTIES
  IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/lib{0}.a"
  INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}"
  INTERFACE_LINK_LIBRARIES "{1}")
)",
                                 interface.name(), runs_linux ? "m;pthread;dl" : "m");
  if (runs_linux) {
    text += fmt::format(R"(
add_library({0}::shared SHARED IMPORTED)
set_target_properties({0}::shared PROPERTIES
  IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/lib{0}.so"
  IMPORTED_SONAME "lib{0}.so"
  INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}")
)",
                        interface.name());
  }
  return text + fmt::format("\nadd_library({0}::{0} ALIAS {0}::{1})\n", interface.name(),
                            runs_linux ? "shared" : "static");
}

}  // namespace hone
