#include "kernel/ir/print.h"
#include "support/ranges.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

namespace hone {
namespace {

std::string atom_text(const Index::Term& term, const Names& names) {
  if (!term.dividend && term.id == step_id) return "step";
  if (!term.dividend) return term.id < 0 ? names.sizes.at(position_of_size(term.id)).name : names.var(term.id);
  if (term.kind == Index::Term::Kind::product) {
    const auto factors =
        mapped(term.dividend->terms(), [&](const Index::Term& each) { return atom_text(each, names); });
    return fmt::to_string(fmt::join(factors, "*"));
  }
  const char sign = term.kind == Index::Term::Kind::quotient ? '/' : '%';
  return fmt::format("(({}) {} {})", to_text(*term.dividend, names), sign, term.bound);
}

std::vector<std::string> texts_of(const auto& items, const Names& names) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(to_text(item, names));
  return texts;
}

std::string joined(const auto& items, const Names& names) {
  return fmt::format("{}", fmt::join(texts_of(items, names), ", "));
}

}  // namespace

std::string application_text(const Node& node, const std::vector<std::string>& args) {
  const bool is_cast = node.kind == Node::Kind::cast;
  const std::string_view name = is_cast ? name_of(node.type) : name_of(node.op);
  if (!is_cast && !is_function_call(node.op) && args.size() == 2)
    return fmt::format("({} {} {})", args[0], name, args[1]);
  return fmt::format("{}({})", name, fmt::join(args, ", "));
}

std::string to_text(const std::vector<Condition>& conditions, const Names& names) {
  std::vector<std::string> tests;
  tests.reserve(conditions.size());
  for (const auto& [value, equality] : conditions)
    tests.push_back(to_text(value, names) + (equality ? " == 0" : " >= 0"));
  return fmt::format("{}", fmt::join(tests, " and "));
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

std::string to_text(const Lengths& lengths, const std::vector<RunTimeSize>& sizes) {
  return joined(lengths, {.sizes = sizes});
}

std::string to_text(const Expr& expr, const Names& names) {
  using enum Node::Kind;
  switch (expr->kind) {
    case constant:
      if (expr->type == Type::f32) return fmt::format("{}", static_cast<float>(expr->real));
      return is_float(expr->type) ? fmt::format("{}", expr->real) : std::to_string(expr->integer);
    case index: return fmt::format("({})", to_text(expr->indices[0], names));
    case load: return fmt::format("{}[{}]", names.tensor(expr->tensor), joined(expr->indices, names));
    case gather:
      return fmt::format("gather({}[{}])", names.tensor(expr->tensor), joined(subscripts_of(*expr), names));
    case scatter: return fmt::format("scatter({})", joined(expr->args, names));
    case accumulator: return "result";
    case guarded: return fmt::format("select({}, {})", to_text(expr->conditions, names), joined(expr->args, names));
    case word: {
      const auto [type, addend] = packing_of(*expr);
      return fmt::format("join_{}({}{})", name_of(type), joined(expr->args, names),
                         addend == 0 ? "" : fmt::format("; each {:+}", addend));
    }
    case dot:
      return fmt::format("dot_{}_{}({})", name_of(dot_types(*expr)[0]), name_of(dot_types(*expr)[1]),
                         joined(expr->args, names));
    case cast:
    case operation: break;
  }
  return application_text(*expr, texts_of(expr->args, names));
}

}  // namespace hone
