#include "kernel/language/parse.h"

#include <fmt/format.h>

#include <algorithm>

#include "hone/error.h"
#include "kernel/ir/shared_products.h"
#include "kernel/kernel_file.h"
#include "kernel/language/c_names.h"
#include "kernel/language/expression_parser.h"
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
    }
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
    } else if (tokens_.accept("input")) {
      declaration(parser, Role::input);
    } else if (tokens_.accept("weight")) {
      declaration(parser, Role::weight);
    } else if (tokens_.accept("let")) {
      definition(parser, Role::intermediate);
    } else if (tokens_.accept("output")) {
      definition(parser, Role::output);
    } else {
      tokens_.fail_expecting("size, input, weight, let or output");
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

  static Index length(ExpressionParser& parser) {
    const Value value = parser.arithmetic();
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

  void ranges(ExpressionParser& parser, std::string_view closer, bool reduce) {
    list(closer, [&] {
      const Token& name = new_name();
      tokens_.expect("<");
      scope_.axes.push_back(Axis::of_length(std::string(name.text), length(parser), reduce));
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

  void declaration(ExpressionParser& parser, Role role) {
    const Token& name = new_name();
    tokens_.expect(":");
    const Token& type_name = tokens_.peek();
    const std::optional<Type> type = type_named(type_name.text);
    if (!type) tokens_.fail_expecting("a type (f16, bf16, f32, f64, i8, u8, i16, i32 or i64)");
    tokens_.take();
    Tensor tensor{.role = role, .type = *type};
    tokens_.expect("[");
    Lengths lengths;
    list("]", [&] { lengths.push_back(length(parser)); });
    if (role == Role::weight && !are_fixed(lengths)) {
      throw SyntaxError{name.offset,
                        fmt::format("a weight is packed before any call, so the shape of {} cannot depend on a "
                                    "run-time size; make it an input",
                                    name.text)};
    }
    tensor.set_lengths(lengths);
    add(name, std::move(tensor));
  }

  void definition(ExpressionParser& parser, Role role) {
    const Token& name = new_name();
    Tensor tensor{.role = role};
    tokens_.expect("[");
    ranges(parser, "]", false);
    tensor.set_lengths(mapped(scope_.axes, &Axis::length));
    tokens_.expect("=");
    tensor.reducer = parser.reduction_ahead();
    if (tensor.reducer != Reducer::none) {
      tokens_.take();
      tokens_.expect("(");
      if (tokens_.peek().text == ")") tokens_.fail_expecting("a range such as 'k < K'");
      ranges(parser, ")", true);
    }
    // The extents do not count toward the body's terms.
    const Value value = ExpressionParser(tokens_, scope_).expression();
    tensor.body = to_expr(value);
    tensor.type = tensor.body->type;
    if (!is_float(tensor.type)) tensor.reducer = ignoring_nan(tensor.reducer);
    if (tensor.type == Type::boolean) {
      throw SyntaxError{value.offset, "a tensor cannot hold a condition; write u8(...) or select(condition, a, b)"};
    }
    tensor.axes = std::exchange(scope_.axes, {});
    add(name, std::move(tensor));
  }

  void add(const Token& name, Tensor tensor) {
    tensor.name = name.text;
    double bytes = bytes_of(tensor.type);
    for (const i64 extent : tensor.shape) bytes *= static_cast<double>(extent);
    if (bytes > static_cast<double>(limits::tensor_bytes)) {
      throw SyntaxError{name.offset, fmt::format("{} takes {:.3g} bytes, more than the limit of {} GiB", name.text,
                                                 bytes, limits::tensor_bytes >> 30)};
    }
    if (tensor.points() > limits::stage_points) {
      throw SyntaxError{name.offset, fmt::format("{} takes more than 2^56 steps to compute", name.text)};
    }
    if (count_of(scope_.tensors) == limits::tensors) {
      throw SyntaxError{name.offset, fmt::format("more than {} tensors", limits::tensors)};
    }
    scope_.tensor_ids[tensor.name] = count_of(scope_.tensors);
    scope_.tensors.push_back(std::move(tensor));
  }

  const Source& source_;
  TokenStream tokens_;
  Scope scope_;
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
