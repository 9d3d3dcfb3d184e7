#include "kernel/ir/print.h"

#include <fmt/format.h>

#include <array>

namespace hone {
namespace {

std::string atom_text(const Index::Term& term, const Names& names) {
  if (!term.dividend) return names.var(term.id);
  const char sign = term.kind == Index::Term::Kind::quotient ? '/' : '%';
  return fmt::format("(({}) {} {})", to_text(*term.dividend, names), sign, term.bound);
}

std::string joined(const auto& items, const Names& names) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(to_text(item, names));
  return fmt::format("{}", fmt::join(texts, ", "));
}

}  // namespace

std::string_view spelling_of(Op op) {
  static constexpr std::array spellings{"",      "",     "",    "",       "select",  "select", "",        "-",
                                        "abs",   "sqrt", "exp", "log",    "tanh",    "erf",    "sigmoid", "floor",
                                        "round", "not",  "+",   "-",      "*",       "/",      "%",       "min",
                                        "max",   "pow",  "<",   "<=",     "==",      "!=",     "and",     "or",
                                        "tf32",  "join", "dot", "gather", "minimum", "maximum"};
  static_assert(spellings.size() == static_cast<size_t>(Op::maximum) + 1);
  return spellings[static_cast<size_t>(op)];
}

std::string_view spelling_of(Reducer reducer) {
  static constexpr std::array spellings{"", "sum", "prod", "min", "max", "minimum", "maximum"};
  return spellings[static_cast<size_t>(reducer)];
}

std::string to_text(const Index& index, const Names& names) {
  std::string text;
  const auto append = [&](i64 factor, const std::string& part) {
    if (text.empty()) {
      text = factor < 0 ? "-" : "";
    } else {
      text += factor < 0 ? " - " : " + ";
    }
    text += part;
  };
  for (const Index::Term& term : index.terms()) {
    const i64 size = std::abs(term.coefficient);
    append(term.coefficient,
           size == 1 ? atom_text(term, names) : fmt::format("{}*{}", size, atom_text(term, names)));
  }
  if (index.constant() != 0 || text.empty()) append(index.constant(), std::to_string(std::abs(index.constant())));
  return text;
}

std::string to_text(const Expr& expr, const Names& names) {
  const Op op = expr->op;
  switch (op) {
    case Op::constant:
      if (expr->type == Type::f32) return fmt::format("{}", static_cast<float>(expr->real));
      return is_float(expr->type) ? fmt::format("{}", expr->real) : std::to_string(expr->integer);
    case Op::index: return fmt::format("({})", to_text(expr->indices[0], names));
    case Op::load: return fmt::format("{}[{}]", names.tensor(expr->tensor), joined(expr->indices, names));
    case Op::gather:
      return fmt::format("gather({}[{}])", names.tensor(expr->tensor), joined(subscripts_of(*expr), names));
    case Op::accumulator: return "result";
    case Op::cast: return fmt::format("{}({})", name_of(expr->type), joined(expr->args, names));
    case Op::join:
      return fmt::format("join_{}({}{})", name_of(join_type(*expr)), joined(expr->args, names),
                         join_addend(*expr) == 0 ? "" : fmt::format("; each {:+}", join_addend(*expr)));
    case Op::dot:
      return fmt::format("dot_{}_{}({})", name_of(dot_types(*expr)[0]), name_of(dot_types(*expr)[1]),
                         joined(expr->args, names));
    case Op::guarded: {
      std::vector<std::string> tests;
      tests.reserve(expr->conditions.size());
      for (const auto& [value, equality] : expr->conditions) {
        tests.push_back(to_text(value, names) + (equality ? " == 0" : " >= 0"));
      }
      return fmt::format("select({}, {})", fmt::join(tests, " and "), joined(expr->args, names));
    }
    default: break;
  }
  if (expr->args.size() == 2 && !is_extremum(op) && op != Op::pow) {
    return fmt::format("({} {} {})", to_text(expr->args[0], names), spelling_of(op), to_text(expr->args[1], names));
  }
  return fmt::format("{}({})", spelling_of(op), joined(expr->args, names));
}

}  // namespace hone
