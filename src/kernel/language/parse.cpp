#include "kernel/language/parse.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/error.h"
#include "kernel/ir/shared_products.h"
#include "kernel/kernel_file.h"
#include "kernel/language/c_names.h"
#include "kernel/language/definitions.h"
#include "support/ranges.h"

namespace hone {
namespace lang {
namespace {

class StatementParser {
 public:
  explicit StatementParser(const Source& source) : source_(source), tokens_(source.text) {}

  Scope run() {
    while (tokens_.peek().kind != Token::Kind::end_of_file) {
      const size_t start = tokens_.peek().offset;
      try {
        if (tokens_.peek().kind != Token::Kind::end_of_line) statement();
      } catch (const std::overflow_error& overflow) {
        throw SyntaxError{start, overflow.what()};
      }
      if (tokens_.peek().kind != Token::Kind::end_of_line) tokens_.fail_expecting("the end of the statement");
      tokens_.take();
      scope_.axes.clear();
      scope_.ends.clear();
    }
    definitions_.require_all_complete(source_.text.size());
    if (std::ranges::find(scope_.tensors, Role::output, &Tensor::role) == scope_.tensors.end()) {
      throw SyntaxError{source_.text.size(), "the kernel has no output"};
    }
    return std::move(scope_);
  }

 private:
  void statement() {
    ExpressionParser parser(tokens_, scope_);
    if (tokens_.accept("size")) {
      sizes(parser);
    } else if (tokens_.accept("const")) {
      constants(parser);
    } else if (tokens_.accept("input")) {
      declaration(parser, Role::input);
    } else if (tokens_.accept("weight")) {
      declaration(parser, Role::weight);
    } else if (tokens_.accept("state")) {
      const Token& name = new_name();
      definitions_.add_state(name, declared(parser, Role::state));
    } else if (tokens_.accept("let")) {
      definition(parser, Role::intermediate);
    } else if (tokens_.accept("output")) {
      tokens_.peek(1).text == ":" ? declaration(parser, Role::state) : definition(parser, Role::output);
    } else if (tokens_.accept("scatter")) {
      scatter(parser);
    } else {
      tokens_.fail_expecting("size, input, weight, let or output, or else const, state or scatter");
    }
  }

  const Token& new_name() {
    const Token& token = tokens_.peek();
    if (token.kind != Token::Kind::name || token.text == "and" || token.text == "or" || token.text == "not") {
      tokens_.fail_expecting("a name");
    }
    if (scope_.defines(token.text))
      throw SyntaxError{token.offset, fmt::format("'{}' is already defined", token.text)};
    return tokens_.take();
  }

  static Index length(const Value& value) {
    Index length = to_length(value);
    const auto [low, high] = bounds_over_range(length);
    if (low < 1) {
      throw SyntaxError{value.offset,
                        fmt::format("an extent is at least 1, but this {} {}", low == high ? "is" : "can be", low)};
    }
    if (high > limits::index_magnitude) throw SyntaxError{value.offset, "an extent is at most 2^40"};
    return length;
  }

  void list(std::string_view closer, const std::function<void()>& item) {
    for (int count = 0; !tokens_.accept(closer); ++count) {
      if (count > 0 && !tokens_.accept(",")) tokens_.fail_expecting(fmt::format("',' or '{}'", closer));
      if (count == limits::rank) {
        throw SyntaxError{tokens_.peek().offset, fmt::format("more than {} dimensions", limits::rank)};
      }
      item();
    }
  }

  /// A reduction's range may end at an index that is made of the variables before it.
  void ranges(ExpressionParser& parser, std::string_view closer, bool reduce, bool may_depend = false) {
    list(closer, [&] {
      const Token& name = new_name();
      tokens_.expect("<");
      Value end = parser.arithmetic();
      if (may_depend && !end.is_formula && std::holds_alternative<Expr>(end.meaning)) {
        const Index most = extreme_of(scope_.ends[count_of(scope_.axes)] = to_index(end), true);
        end = value_of_length(most + std::max<i64>(0, 1 - bounds_over_range(most).low), end.offset);
      }
      scope_.axes.push_back(Axis::of_length(std::string(name.text), length(end), reduce));
    });
  }

  Index add_run_time_size(const Token& name, Interval range) {
    if (range.low < 1 || range.low > range.high || range.high > limits::index_magnitude) {
      throw SyntaxError{name.offset,
                        fmt::format("a range rises from at least 1 to at most 2^40, but that of {} is {}..{}",
                                    name.text, range.low, range.high)};
    }
    if (count_of(scope_.run_time_sizes) == limits::run_time_sizes)
      throw SyntaxError{name.offset, fmt::format("more than {} sizes have a range", limits::run_time_sizes)};
    scope_.run_time_sizes.push_back({std::string(name.text), range});
    return size_variable(count_of(scope_.run_time_sizes) - 1, range);
  }

  void sizes(ExpressionParser& parser) {
    do {
      const Token& token = new_name();
      const std::string name(token.text);
      tokens_.expect("=");
      const Value first = parser.expression();
      Index value = to_length(first);
      std::optional<Interval> range;
      if (tokens_.accept("..")) range = {to_integer(first), to_integer(parser.expression())};
      if (source_.sizes.contains(name)) std::tie(value, range) = std::pair(source_.sizes.at(name), std::nullopt);
      if (source_.ranges.contains(name)) range = {source_.ranges.at(name).first, source_.ranges.at(name).second};
      scope_.sizes[name] = range ? add_run_time_size(token, *range) : value;
    } while (tokens_.accept(","));
  }

  void constants(ExpressionParser& parser) {
    do {
      const Token& name = new_name();
      tokens_.expect("=");
      Value value = parser.expression();
      const Expr* expr = std::get_if<Expr>(&value.meaning);
      // A constant is copied to wherever it is used, so a chain of large ones would double at every link.
      constexpr i64 most_nodes = 100;
      if (expr && (!tensors_read(*expr).empty() || (*expr)->size > most_nodes))
        throw SyntaxError{value.offset,
                          "a constant is a short formula of literals and sizes; use 'let' for any other"};
      scope_.constants.emplace(name.text, std::move(value));
    } while (tokens_.accept(","));
  }

  Tensor declared(ExpressionParser& parser, Role role) {
    tokens_.expect(":");
    const bool is_bool = tokens_.peek().text == "bool";
    const std::optional<Type> type = is_bool ? Type::u8 : type_named(tokens_.peek().text);
    if (!type) tokens_.fail_expecting("a type (f16, bf16, f32, f64, i8, u8, i16, u16, i32, u32, i64 or bool)");
    tokens_.take();
    Tensor tensor{.role = role, .type = *type, .is_bool = is_bool};
    tokens_.expect("[");
    Lengths lengths;
    list("]", [&] { lengths.push_back(length(parser.arithmetic())); });
    tensor.set_lengths(lengths);
    return tensor;
  }

  void declaration(ExpressionParser& parser, Role role) {
    const Token& name = new_name();
    Tensor tensor = declared(parser, role);
    if (role == Role::weight && !tensor.varying_lengths.empty()) {
      throw SyntaxError{name.offset,
                        fmt::format("a weight is packed before any call, so the shape of {} cannot depend on a "
                                    "run-time size; make it an input",
                                    name.text)};
    }
    definitions_.add(name, std::move(tensor));
  }

  void definition(ExpressionParser& parser, Role role) {
    const Token& name = definitions_.awaits_definition(tokens_.peek().text) ? tokens_.take() : new_name();
    Tensor tensor{.role = role};
    tokens_.expect("[");
    ranges(parser, "]", false);
    tensor.set_lengths(mapped(scope_.axes, &Axis::length));
    tokens_.expect("=");
    const bool finds_position = parser.position_ahead() != Reducer::none;
    tensor.reducer = finds_position ? parser.position_ahead() : parser.reduction_ahead();
    if (tensor.reducer != Reducer::none) {
      tokens_.take();
      tokens_.expect("(");
      if (tokens_.peek().text == ")") tokens_.fail_expecting("a range such as 'k < K'");
      ranges(parser, ")", true, /*may_depend=*/true);
    }
    // The extents do not count toward the body's terms.
    const Value value = ExpressionParser(tokens_, scope_).expression();
    Expr term = to_expr(value);
    if (term->type == Type::boolean) {
      if (tensor.reducer != Reducer::none && !is_extremum(tensor.reducer))
        throw SyntaxError{value.offset, "a condition is not a number; write i32(...) around it to count"};
      tensor.is_bool = !finds_position;
      term = make_cast(Type::u8, term);
    }
    finds_position ? definitions_.define_position(name, std::move(tensor), term)
                   : definitions_.define(name, std::move(tensor), term);
  }

  void scatter(ExpressionParser& parser) {
    // The dimensions take the first variables, and they are known only once the tensor has been named.
    size_t ahead = 0;
    for (int open = 0; tokens_.peek(ahead).text == "(" || open > 0; ++ahead)
      open += tokens_.peek(ahead).text == "("    ? 1
              : tokens_.peek(ahead).text == ")"  ? -1
              : tokens_.peek(ahead).text.empty() ? -open
                                                 : 0;
    const Token& name = tokens_.peek(ahead);
    if (const auto id = scope_.tensor_ids.find(name.text); id != scope_.tensor_ids.end()) {
      for (const Index& each : scope_.tensors[id->second].lengths())
        scope_.axes.push_back(Axis::of_length("", each));
    }
    if (tokens_.accept("(")) ranges(parser, ")", true);
    ExpressionParser body(tokens_, scope_);
    const Expr place = body.gathered_element(/*is_written=*/true);
    const Tensor& tensor = scope_.tensors[place->tensor];

    Reducer reducer = Reducer::none;
    for (const Reducer each : all_values<Reducer>()) {
      if (tokens_.peek().text == name_of(combiner_of(each)) && (!tensor.is_bool || is_extremum(each)))
        reducer = each;
    }
    if (reducer != Reducer::none) tokens_.take();
    if (!tokens_.accept("="))
      tokens_.fail_expecting(tensor.is_bool ? "=, min= or max=" : "=, +=, *=, min= or max=");
    definitions_.scatter(name, reducer, place, to_element(body.expression(), tensor));
  }

  const Source& source_;
  TokenStream tokens_;
  Scope scope_;
  Definitions definitions_{scope_};
};

}  // namespace
}  // namespace lang

Kernel parse_kernel(const Source& source, std::set<std::string>* defined_sizes) {
  if (source.text.size() > limits::source_bytes) {
    const std::string cause = fmt::format("a kernel file may have {} bytes at most", limits::source_bytes);
    throw KernelError(source.path + ": " + cause, cause);
  }
  try {
    lang::Scope scope = lang::StatementParser(source).run();
    if (defined_sizes) {
      for (const auto& [name, value] : scope.sizes) defined_sizes->insert(name);
    }
    Kernel kernel{kernel_name_for(source.path), std::move(scope.tensors), std::move(scope.run_time_sizes)};
    round_shared_products(kernel);
    if (source.anchor.empty()) return kernel;
    const auto is_within = [](i64 value, const RunTimeSize& size) {
      return value >= size.range.low && value <= size.range.high;
    };
    if (!std::ranges::equal(source.anchor, kernel.sizes, is_within))
      throw lang::SyntaxError{0, "the anchor does not lie within the kernel's ranges"};
    return kernel.at(source.anchor);
  } catch (const lang::SyntaxError& error) {
    if (is_binary(source.text)) throw KernelError(binary_kernel_message(source.path), "it is a binary file");
    throw KernelError(lang::render(error, source), error.message);
  }
}

}  // namespace hone
